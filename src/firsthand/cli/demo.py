"""`firsthand demo`: a real CPU hog, diagnosed like any other alert."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from firsthand.activities.machine import hostname
from firsthand.cli import diagnose, session
from firsthand.cli.follow import follow
from firsthand.config import Settings
from firsthand.core.alert import Alert
from firsthand.core.stops import StopReport
from firsthand.workflows.diagnose import DiagnoseRequest

# It ends by itself if this command is killed, and after five minutes in any case.
_HOG = """\
import os, time
end = time.monotonic() + 300
while os.getppid() == {parent} and time.monotonic() < end: sum(range(10**6))
"""


def run(config: Path | None, as_json: bool) -> int:
    report = session.run(_demo(Settings.load(config)))
    return diagnose.output([report], verbose=False, as_json=as_json)


async def _demo(settings: Settings) -> StopReport:
    # The diagnosis is told nothing about the hog.
    request = DiagnoseRequest(alert=Alert(name="HostHighCpuLoad", host=hostname()))
    async with session.connect(settings) as connected:
        with session.interruption() as interrupted:
            async with connected.worker():
                with _hog():
                    handle = await diagnose.start(connected, settings, request)
                    [report] = await follow([handle], None, interrupted, cancel=True)
    return report


@contextmanager
def _hog() -> Iterator[None]:
    code = _HOG.format(parent=os.getpid())
    with subprocess.Popen([sys.executable, "-I", "-S", "-c", code], start_new_session=True) as hog:
        structlog.get_logger().info("Started a CPU hog and raised an alert", pid=hog.pid)
        try:
            yield
        finally:
            hog.kill()
