"""The activity that reads this machine."""

import asyncio
import sys
from collections.abc import Mapping

from temporalio import activity

from firsthand.activities.collectors import Collector, Request
from firsthand.activities.host import Host, Unavailable
from firsthand.activities.machine import hostname, is_this_machine
from firsthand.activities.messages import CollectInput
from firsthand.activities.threads import in_thread, with_heartbeats
from firsthand.config import Settings
from firsthand.diagnosis.capture import Capture

_GRACE = 20  # seconds, beyond a collector's own time limit


class HostActivities:
    def __init__(self, settings: Settings, collectors: Mapping[str, Collector]) -> None:
        self._settings = settings
        self._collectors = collectors

    @activity.defn(name="firsthand.collect")
    async def collect(self, wanted: CollectInput) -> Capture:
        name = wanted.collector
        # Checked each time: on a shared task queue any worker may get any activity.
        if reason := self._why_not_here(wanted.alert.host):
            return Capture.failed(name, reason, unreachable=True)
        if name not in self._collectors:
            return Capture.failed(name, f"the worker on {hostname()} has no such collector")
        host = Host()
        request = Request(wanted.alert, wanted.window, wanted.focus, self._settings)
        work = in_thread(lambda: Capture.of(name, self._collectors[name](host, request)))
        seconds = _GRACE + self._own_seconds(name)
        try:
            return await with_heartbeats(asyncio.wait_for(asyncio.wrap_future(work), seconds))
        except Unavailable as error:
            return Capture.failed(name, str(error))
        except TimeoutError:
            return Capture.failed(name, f"it did not finish in {seconds:g} s")
        except Exception as error:  # one collector's failure is a gap, not the run's end
            return Capture.failed(name, f"it failed ({type(error).__name__}: {error})")
        finally:
            host.stop()

    def _own_seconds(self, name: str) -> float:
        if name in self._settings.collectors:
            return self._settings.collectors[name].timeout_seconds
        return self._settings.scan_seconds if name == "scan" else 0

    def _why_not_here(self, host: str | None) -> str | None:
        if host is None:
            return "the alert names no host"
        if not is_this_machine(host, self._settings.host_aliases):
            return f"{host} can't be reached from here; this worker reads only {hostname()}"
        return None if sys.platform == "linux" else f"{host} doesn't run Linux"
