"""Runs one fault, and pages for the front."""

import time
import zlib
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any
from urllib.parse import urlencode

from accuracy.cases import stamp
from chains import runner
from chains.cases import Run, Symptom
from services.faults import FAULTS
from services.scene import Scene
from services.shop import FRONT
from support.faults import Lab

_FIRES_AFTER = 1 / 3  # of the fault's time
_RATE = f'rate(http_server_request_duration_seconds_%s{{service="{FRONT}"%s}}[10s])'
_ALL, _FAILED = (
    f"sum by (service) ({_RATE % ('count', matcher)})"
    for matcher in ("", ',http_response_status_code=~"5.."')
)
_BUCKETS = f"sum by (service, le) ({_RATE % ('bucket', '')})"
_RULES = {
    "errors": ("HighErrorRate", f"{_FAILED} / {_ALL} > 0.05"),
    "slow": ("HighLatency", f"histogram_quantile(0.95, {_BUCKETS}) > 0.25"),
}
# A control's page comes from a rule that is too tight, or else from one that isn't true.
_TOO_TIGHT = ("HighLatency", f"histogram_quantile(0.95, {_BUCKETS}) > 0.02")


def _page(name: str, fired: float) -> dict[str, Any]:
    of_controls = [_TOO_TIGHT, _TOO_TIGHT, _RULES["errors"]][zlib.crc32(name.encode()) % 3]
    rule, expression = _RULES.get(FAULTS[name].symptom, of_controls)
    alert = {
        "status": "firing",
        "labels": {"alertname": rule, "service": FRONT, "severity": "critical"},
        "startsAt": stamp(fired),
        "generatorURL": f"http://prometheus.invalid/graph?{urlencode({'g0.expr': expression})}",
    }
    return {"version": "4", "alerts": [alert]}


def _observe(scene: Scene) -> tuple[Symptom, str]:
    """What the front's clients saw change."""
    results = scene.load.results()
    parts = [[r for r in results if (r.began >= scene.onset) == after] for after in (False, True)]
    ms = [1000 * mean(result.seconds for result in part) for part in parts]
    failed = [mean(result.status != 200 for result in part) for part in parts]
    said = f"{ms[0]:.0f} ms and {failed[0]:.0%} failed, then {ms[1]:.0f} ms and {failed[1]:.0%}"
    if failed[1] > failed[0] + 0.05:
        return "errors", said
    return "slow" if ms[1] > ms[0] + 40 else "none", said


def _stage(seconds: tuple[int, int], lab: Lab, run: Run, folder: Path, temporal: str | None) -> Run:
    fault, scene = FAULTS[run.fault], Scene(lab, seconds[0])
    truth, began = fault.inject(scene), time.time()
    time.sleep(seconds[1])
    seen, traffic = _observe(scene)
    invalid = None if seen == fault.symptom else f"the symptom was not '{fault.symptom}': {traffic}"
    run = run.model_copy(update={"truth": truth, "traffic": traffic, "invalid": invalid})
    pending = seconds[1] * _FIRES_AFTER
    page, config = _page(run.fault, began + pending), scene.config(seconds[0] + pending)
    run = runner.diagnosed(lab, run, folder, temporal, page, config)
    if run.report and "telemetry" not in run.report["coverage"]:  # or a control would pass blind
        return run.model_copy(update={"error": f"No telemetry: {run.report['missing']}"})
    return run


def live(name: str, out: Path, temporal: str | None, seconds: tuple[int, int] = (20, 15)) -> Run:
    """`seconds` are those of the baseline, and of the fault before its diagnosis."""
    return runner.staged(FAULTS[name], partial(_stage, seconds), out, temporal, seconds=180)
