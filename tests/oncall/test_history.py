"""History, from a real Prometheus that is given a made-up past."""

import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from firsthand import Alert, FirsthandPlugin, Settings
from firsthand.activities.messages import CollectInput
from firsthand.activities.prometheus import HistoryActivities
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.case import Case, Thresholds
from firsthand.diagnosis.conclude import conclude
from firsthand.diagnosis.evidence import Window
from support import scenes, servers
from support.faults import Lab
from support.temporal import diagnose

ODD = 'a"b\\c.*|{}'
STEP = 15


def past(now):
    """Each host's CPU use, by how many minutes ago. Disk traffic rises two minutes before it."""
    spike, rising = (
        (lambda ago: 0.9 if 6 < ago <= 12 else 0.05),
        (lambda ago: 0.9 if ago <= 12 else 0.05),
    )
    hosts = {"spike": spike, "named": spike, "busy": rising, "dead": rising, "calm": lambda _: 0.05}
    lines = defaultdict(list)
    for host, use in hosts.items():
        totals = defaultdict(float)
        for at in range(now - 3600, now + 1, STEP):
            ago = (now - at) / 60

            def add(
                name, value, more="", port=9100, counter=False, host=host, at=at, totals=totals
            ):
                totals[name, more] = value * STEP + totals[name, more] if counter else value
                labels = f'job="node",instance="{host}.example:{port}"{more}'
                lines[name, labels].append(f"{name}{{{labels}}} {totals[name, more]} {at}\n")

            add("up", int(host != "dead" or ago > 3))
            if host == "dead" and ago <= 3:
                continue
            add("node_uname_info", 1, f',nodename="{host}-01"')
            add("node_cpu_seconds_total", use(ago), ',cpu="0",mode="user"', counter=True)
            add("node_cpu_seconds_total", 1 - use(ago), ',cpu="0",mode="idle"', counter=True)
            add(
                "node_disk_io_time_seconds_total",
                max(use(ago), use(ago - 2)),
                ',device="a"',
                counter=True,
            )
            add("node_memory_MemTotal_bytes", 100)
            add("node_memory_MemAvailable_bytes", 70)
            for group, rate in (
                {"gzip": use(ago) - 0.05, "nginx": 0.04}.items() if host == "named" else ()
            ):
                more = f',groupname="{group}"'
                add("namedprocess_namegroup_cpu_seconds_total", rate, more, 9256, counter=True)
    return "".join(line for key in sorted(lines) for line in lines[key])


@pytest.fixture(scope="module")
def prometheus():
    now = int(time.time())
    with Lab(seconds=600) as lab:
        yield servers.prometheus(lab, samples=past(now)), datetime.fromtimestamp(now, UTC)


async def assessed(prometheus, host, *captures, kind="cpu", **labels):
    url, now = prometheus
    alert = Alert(name="HighCPU", host=host, starts_at=now - timedelta(minutes=10), labels=labels)
    window = Window(start=now - timedelta(minutes=40))
    wanted = CollectInput(key="k", collector="history", alert=alert, window=window, kind=kind)
    history = await HistoryActivities(Settings(prometheus={"url": url})).collect(wanted)
    # The scenes lie in the past.
    case = Case(
        alert, kind, scenes.WINDOW, Thresholds(), {c.collector: c for c in (*captures, history)}
    )
    assessment = assess(case)
    assert "analysis" not in {gap.source for gap in assessment.findings.missing}
    return assessment.findings, conclude(alert, kind, assessment, None, None, False)


def said(findings):
    return " ".join(e.content for e in findings.evidence if e.source == "Prometheus")


def quiet():
    return scenes.processes(scenes.P(7, "nginx"))


async def test_it_is_a_second_source_and_shows_the_order_and_the_peers(prometheus):
    findings, ending = await assessed(prometheus, "busy.example", *scenes.hog_scene())
    grades = {e.source: e.confidence for e in findings.evidence if e.id in findings.symptom_cites}
    assert (ending.status, grades) == ("SUCCEEDED", {"processes": "high", "Prometheus": "high"})
    assert "at most 90%, against 5% before" in said(findings)
    assert "rose: disk busy time, then CPU use." in said(findings)
    assert "3 of its 4 peers" in said(findings) and "calm" not in said(findings)


async def test_a_spike_that_is_over_is_explained_but_blamed_on_nothing(prometheus):
    findings, ending = await assessed(prometheus, "spike-01", quiet())
    assert (ending.status, findings.cause) == ("UNKNOWN", None)
    assert ending.reason.startswith("The spike is over") and "(6 min), at most 90%" in ending.reason
    assert "rose: disk busy time, then CPU use." in said(findings)


async def test_with_process_exporter_a_spike_that_is_over_has_a_name(prometheus):
    findings, _ = await assessed(prometheus, "named.example", quiet())
    cause = findings.cause
    assert (cause.kind, cause.subject.command, cause.confidence) == (
        "past_cpu_spike",
        "gzip",
        "medium",
    )


async def test_a_symptom_that_it_never_saw_is_not_confirmed(prometheus):
    findings, _ = await assessed(prometheus, "calm.example", *scenes.hog_scene())
    assert "at no more than 5%" in said(findings)
    assert any("does not confirm" in gap.reason for gap in findings.missing)


@pytest.mark.parametrize(
    ("host", "labels", "gap"),
    [
        (".*", {}, "no node_exporter series"),
        (ODD, {}, "no node_exporter series"),
        ("calm.example", {"mountpoint": ODD}, None),
    ],
)
async def test_an_alerts_text_stays_text_in_a_query(prometheus, host, labels, gap):
    findings, _ = await assessed(prometheus, host, kind="disk_space", **labels)
    reasons = [missing.reason for missing in findings.missing if missing.source == "Prometheus"]
    assert [gap in reason for reason in reasons] == [True] * bool(gap)


async def test_a_host_that_cannot_be_read_is_reported_as_it_was_last_seen(prometheus, address):
    url, now = prometheus
    alert = Alert(name="HighCPU", host="dead.example", starts_at=now - timedelta(minutes=10))
    plugin = FirsthandPlugin(Settings(prometheus={"url": url}, fleet=[{"hosts": "web-*"}]))
    report = await diagnose(address, plugin, alert=alert, on_call=True)
    assert (report.status, report.cause) == ("UNKNOWN", None)
    assert "no [[fleet]] rule allows dead.example" in report.reason
    assert "has failed to reach it since: CPU use 90%, memory use 30%." in report.reason


async def test_a_prometheus_that_is_down_is_only_a_gap():
    down = f"http://127.0.0.1:{servers.free_port()}", datetime.now(UTC)
    findings, ending = await assessed(down, "busy.example", *scenes.hog_scene())
    assert ending.status == "SUCCEEDED"
    assert any("can't be reached" in gap.reason for gap in findings.missing)
