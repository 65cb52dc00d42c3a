"""The activity that reads a host: this machine, or one of the fleet over SSH."""

import asyncio
import sys
from collections.abc import Mapping

from temporalio import activity

from firsthand.activities.diagnosis.messages import CollectInput
from firsthand.activities.diagnosis.sharing import Sharing
from firsthand.config.settings import Settings
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.fleet import NO_HOST, plain
from firsthand.hosts.host import Host, Unavailable
from firsthand.hosts.machine import hostname, is_this_machine
from firsthand.hosts.ssh.action import is_remote
from firsthand.hosts.ssh.host import SshHost, value_of
from firsthand.hosts.ssh.link import Link, Links, Unreachable
from firsthand.integrations.linux.collectors import Collector, Request, needs_of
from firsthand.io.threads import in_thread, with_heartbeats

_GRACE = 20  # seconds, beyond a collector's own time limit
_GRACE_OVER_SSH = 40


class HostActivities:
    def __init__(self, settings: Settings, collectors: Mapping[str, Collector]) -> None:
        self._settings = settings
        self._collectors = collectors
        self._links = Links(settings.ssh)
        self._sharing = Sharing(settings.limits)

    @activity.defn(name="firsthand.collect")
    async def collect(self, wanted: CollectInput) -> Capture:
        name, host = wanted.collector, wanted.alert.host
        remote = wanted.over_ssh and is_remote(host, self._settings)
        # Checked each time: on a shared task queue any worker may get any activity.
        if not remote and (reason := self._why_not_here(host)):
            return Capture.failed(name, reason, unreachable=True)
        if name not in self._collectors:
            return Capture.failed(name, f"the worker on {hostname()} has no such collector")
        try:
            # Outside the caps, so that hosts that are down don't hold up those that are not.
            link = await with_heartbeats(self._link(host or "")) if remote else None
        except Unreachable as error:
            return Capture.failed(name, str(error), unreachable=True)
        if wanted.share_since is None:
            return await with_heartbeats(self._collect(wanted, link))
        key = name, needs_of(name, self._request(wanted))
        shared = self._sharing.get(
            plain(link.name) if link else "",
            key,
            wanted.share_since,
            lambda: self._collect(wanted, link),
        )
        return await with_heartbeats(shared)

    async def _collect(self, wanted: CollectInput, link: Link | None) -> Capture:
        name, host = wanted.collector, Host()
        seconds = (_GRACE_OVER_SSH if link else _GRACE) + self._own_seconds(name)
        try:
            link = link and await self._link(link.name)  # it may have closed during a long wait
            host = SshHost(link) if link else host
            work = in_thread(lambda: self._read(wanted, host, link))
            return await asyncio.wait_for(asyncio.wrap_future(work), seconds)
        except Unavailable as error:
            return Capture.failed(name, str(error), unreachable=isinstance(error, Unreachable))
        except TimeoutError:
            return Capture.failed(name, f"it did not finish in {seconds:g} s")
        except Exception as error:  # one collector's failure is a gap, not the run's end
            return Capture.failed(name, f"it failed ({type(error).__name__}: {error})")
        finally:
            host.stop()

    async def _link(self, host: str) -> Link:
        return await asyncio.wrap_future(in_thread(lambda: self._links.to(host)))

    def _read(self, wanted: CollectInput, host: Host, link: Link | None) -> Capture:
        if link and link.about["kind"] == "firsthand":  # a forced command, which runs them itself
            answer = link.call("collect", wanted.model_dump(mode="json"))
            return Capture.model_validate(value_of(answer))
        seen = self._collectors[wanted.collector](host, self._request(wanted))
        return Capture.of(wanted.collector, seen)

    def _request(self, wanted: CollectInput) -> Request:
        return Request(wanted.alert, wanted.window, wanted.focus, self._settings)

    def _own_seconds(self, name: str) -> float:
        if name in self._settings.collectors:
            return self._settings.collectors[name].timeout_seconds
        return self._settings.scan_seconds if name == "scan" else 0

    def _why_not_here(self, host: str | None) -> str | None:
        if host is None:
            return NO_HOST
        if not is_this_machine(host, self._settings.host_aliases):
            return (
                f"{host} can't be reached from here; this worker reads only {hostname()}"
                + " and the hosts that [[fleet]] allows" * bool(self._settings.fleet)
            )
        return None if sys.platform == "linux" else f"{host} doesn't run Linux"
