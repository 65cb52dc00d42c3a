"""The service at fault, from metrics alone."""

import json
import random
from pathlib import Path

import pytest

from firsthand import Verdict
from support.simulated_shop import CALLS, ONSET, START, findings

USUAL = {"front": 60, "catalog": 20, "checkout": 30, "payment": 10, "stock": 8}


def write(folder="export", calls=CALLS, **added):
    """Each keyword is a service, with what is added to its series from the onset."""
    noise, services = random.Random(3), {}
    for name, ms in USUAL.items():
        levels = {"latency": ms, "caller_latency": ms + 1, "errors": 0, "requests": 50, "cpu": 0.2}
        services[name] = {
            metric: [
                level * noise.uniform(0.95, 1.05)
                + added.get(name, {}).get(metric, 0) * (at >= ONSET)
                for at in range(START, ONSET + 150, 15)
            ]
            for metric, level in levels.items()
        }
    Path(folder).mkdir(exist_ok=True)
    metrics = {"start": START, "step": 15, "services": services, "calls": calls}
    Path(folder, "metrics.json").write_text(json.dumps(metrics))


def slower(ms, **more):
    return {"latency": ms, "caller_latency": ms} | more


@pytest.mark.parametrize(
    ("payment", "kind"),
    [
        (slower(200), "slow_service"),
        ({"caller_latency": 200}, "slow_network"),
        (slower(200, cpu=0.8), "cpu_saturated"),
    ],
)
def test_the_deepest_service_that_slowed_is_the_cause(payment, kind):
    write(front=slower(200), checkout=slower(200), payment=payment)
    cause = findings().cause
    assert (cause.kind, [link.target.id for link in cause.chain]) == (
        kind,
        ["front", "checkout", "payment"],
    )


def test_a_callee_that_explains_little_leaves_the_rest_with_its_caller():
    write(front=slower(200), checkout=slower(200), payment=slower(20))
    assert findings().cause.target.id == "checkout"


def test_errors_pass_through_callers():
    failing = {"errors": 0.3}
    write(front=failing, catalog=failing, stock=failing)
    assert findings("HighErrorRate").cause.target.id == "stock"


def test_errors_above_a_callee_that_became_very_slow_are_that_callees():
    failing = slower(900, errors=0.3)
    write(front=failing, checkout=failing, payment=slower(900))
    assert findings("HighErrorRate").cause.target.id == "payment"


def test_a_slow_service_that_the_front_does_not_wait_for_is_only_ranked():
    write(stock=slower(300))
    found = findings()
    assert (found.cause, found.alternatives[0].target.id) == (None, "stock")


def test_a_rise_that_the_reference_has_too_is_no_symptom():
    for folder in ("export", "calm"):
        write(folder, front=slower(200), catalog=slower(200))
    found = findings(telemetry={"files": ["export"], "reference": ["calm"]})
    assert (found.cause, found.symptom) == (None, Verdict.UNKNOWN)


def test_the_config_supplies_calls_that_the_metrics_lack():
    write(calls={}, front=slower(200), catalog=slower(200))
    assert findings(telemetry={"files": ["export"], "calls": CALLS}).cause.target.id == "catalog"


def test_with_no_calls_known_a_service_is_not_blamed_for_want_of_callees():
    write(calls={}, front=slower(200), catalog=slower(200))
    assert findings().cause is None


def test_a_series_that_never_changes_is_no_symptom():
    """The mean of equal values can be a little above them."""
    services = {"front": {"latency": [0.1] * 26, "errors": [0.7] * 26}}
    Path("export").mkdir()
    metrics = {"start": START + 60, "step": 15, "services": services}
    Path("export/metrics.json").write_text(json.dumps(metrics))
    assert findings().hypotheses == ()


def test_percentiles_alone_give_a_ranking_and_no_cause():
    write(front=slower(200), catalog=slower(200))
    file = Path("export/metrics.json")
    file.write_text(file.read_text().replace('"latency"', '"tail_latency"'))
    found = findings()
    assert (found.cause, found.alternatives[0].target.id) == (None, "catalog")


def test_a_call_that_is_new_and_fails_is_its_callers_doing():
    failing = {"errors": 0.3}
    write(front=failing, catalog=failing, stock=failing)
    file = Path("export/metrics.json")
    metrics = json.loads(file.read_text())
    metrics["services"]["stock"]["requests"][:20] = [0] * 20
    file.write_text(json.dumps(metrics))
    assert findings("HighErrorRate").cause.target.id == "catalog"
