"""An alert's own expression as its symptom, on a real Prometheus with a made-up past."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from firsthand import Alert, FirsthandPlugin, Settings
from support import servers
from support.cli import assert_sound, wait_for
from support.faults import Lab
from support.temporal import diagnose

ODD = 'a"b\\c$1'
FULL = "redis_memory_used_bytes / redis_memory_max_bytes * 100 > 90"
# The bytes that each instance uses of 100, by how many minutes ago. None is no sample.
USED = {
    "localhost:9121": lambda ago: 97 if ago <= 12 else 40,
    ODD: lambda ago: 99,
    "mended:9121": lambda ago: 95 if 5 < ago <= 12 else 40,
    "vanished:9121": lambda ago: 95 if ago > 8 else None,
    "calm:9121": lambda ago: 40,
}
RULES = [
    {"alert": "MemoryAlmostFull", "expr": FULL, "labels": {"team": "cache"}},
    {"alert": "MemoryAlmostFull", "expr": "jvm_memory_used_bytes > 1", "labels": {"team": "java"}},
    {"alert": "Busy", "expr": "node_load1 > 0"},
]


@pytest.fixture(scope="module")
def url():
    now = int(time.time())
    samples = [
        f"redis_memory_{name}_bytes{{instance={json.dumps(instance)}}} {value or used} {at}\n"
        for name, value in (("max", 100), ("used", None))
        for instance, use in USED.items()
        for at in range(now - 3600, now + 1, 15)
        if (used := use((now - at) / 60))
    ]
    with Lab(seconds=600) as lab:
        rules = lab.folder / "rules.yml"
        rules.write_text(json.dumps({"groups": [{"name": "all", "rules": RULES}]}))
        found = servers.prometheus(lab, {"rule_files": [str(rules)]}, "".join(samples))
        wait_for(lambda: "Busy" in servers.get(f"{found}/api/v1/rules"))
        yield found


@pytest.fixture
def ask(url, address):
    async def run(instance, expression=FULL, name="MemoryAlmostFull", **labels):
        alert = Alert(
            name=name,
            host=instance.partition(":")[0] if ":" in instance else None,
            expression=expression,
            labels={"instance": instance, **labels},
            starts_at=datetime.now(UTC) - timedelta(minutes=10),
        )
        plugin = FirsthandPlugin(Settings(prometheus={"url": url}))
        report = await diagnose(address, plugin, alert=alert)
        assert_sound(report.model_dump(mode="json"))
        return report

    return run


def said(report):
    return " ".join(evidence.content for evidence in report.evidence)


async def test_an_unclaimed_alert_shows_its_history_and_series_and_nothing_of_the_host(ask):
    report = await ask("localhost:9121")
    assert (report.status, report.kind, report.symptom.value) == ("UNKNOWN", "other", "PASS")
    assert "No configured Redis server fits" in report.reason and "true since" in report.reason
    assert "[redis.NAME]" in report.needs
    assert "between 40 and 97 in the window, and last 97" in said(report)
    assert f"true now for 1 other series: instance={ODD}" in said(report)
    assert len({evidence.source for evidence in report.evidence}) == 1


async def test_a_label_stays_text_in_the_query(ask):
    report = await ask(ODD)
    assert "true since before" in report.reason and "and last 99" in report.reason


@pytest.mark.parametrize(
    ("instance", "symptom"),
    [("mended:9121", "FAIL"), ("vanished:9121", "UNKNOWN"), ("calm:9121", "UNKNOWN")],
)
async def test_only_a_fresh_value_under_the_threshold_is_an_all_clear(ask, instance, symptom):
    assert (await ask(instance)).symptom.value == symptom


async def test_an_expression_that_prometheus_refuses_is_a_gap(ask):
    report = await ask("calm:9121", "redis_memory_used_bytes > on () redis_memory_max_bytes")
    assert report.symptom.value == "UNKNOWN" and "the alert's rule" in report.missing[0].reason


@pytest.mark.parametrize(
    ("name", "labels", "expression", "kind"),
    [
        ("MemoryAlmostFull", {"team": "cache"}, FULL, "other"),
        ("Busy", {}, "node_load1 > 0", "load"),
    ],
)
async def test_the_rules_api_gives_an_alert_its_expression(ask, name, labels, expression, kind):
    report = await ask("localhost:9121", None, name, **labels)
    assert (report.alert.expression, report.kind) == (expression, kind)


async def test_no_expression_is_taken_from_two_rules_that_both_fit(ask):
    assert (await ask("mended:9121", None)).alert.expression is None
