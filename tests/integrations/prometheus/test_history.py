"""History, from a real Prometheus that is given a made-up past."""

import asyncio
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from firsthand import Alert, FirsthandPlugin, Settings
from firsthand.activities.diagnosis.collect import CollectActivities
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.case import Case, Thresholds
from firsthand.diagnosis.conclude import conclude
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.registry import installed
from firsthand.hosts.collecting import CollectInput
from support import scenes, servers
from support.faults import Lab
from support.query_proxy import QueryProxy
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
    for (name, labels), samples in list(lines.items()):
        # Two clusters, each with a host called twin. Only the eastern one is busy.
        for host, cluster in (("busy", "east"), ("calm", "west")):
            if f"{host}.example" in labels:
                twin = f'"twins",cluster="{cluster}",instance="twin'
                own = f'"node",instance="{host}'
                lines[name, labels.replace(own, twin)] = [x.replace(own, twin) for x in samples]
    return "".join(line for key in sorted(lines) for line in lines[key])


@pytest.fixture(scope="module")
def prometheus():
    now = int(time.time())
    with Lab(seconds=600) as lab:
        yield servers.prometheus(lab, samples=past(now)), datetime.fromtimestamp(now, UTC)


async def assessed(prometheus, host, *captures, kind="cpu", settings=None, **labels):
    url, now = prometheus
    alert = Alert(name="HighCPU", host=host, starts_at=now - timedelta(minutes=10), labels=labels)
    window = Window(start=now - timedelta(minutes=40))
    wanted = CollectInput(key="k", collector="Prometheus", alert=alert, window=window, kind=kind)
    settings = Settings(prometheus={"url": url} | (settings or {}))
    history = await CollectActivities(settings, installed().collectors).query(wanted)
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


def gap_of(findings):
    return " ".join(gap.reason for gap in findings.missing if gap.source == "Prometheus")


@pytest.fixture
def proxy(prometheus):
    with QueryProxy(prometheus[0]) as found:
        found.reached = found.url, prometheus[1]
        yield found


async def test_a_partial_answer_shows_no_absence(proxy):
    proxy.warnings = ["receive series from store eu-1: connection refused"]
    findings, _ = await assessed(proxy.reached, "twin.example", quiet(), cluster="west")
    assert "no more than" not in said(findings) and "may be partial" in gap_of(findings)
    findings, ending = await assessed(proxy.reached, "named.example", quiet())
    assert findings.cause is None and "spike is over" not in ending.reason
    findings, _ = await assessed(proxy.reached, "nowhere.example", quiet())
    assert "store eu-1" in gap_of(findings) and "no node_exporter" not in gap_of(findings)


async def test_peers_are_not_ruled_out_from_a_partial_answer(proxy):
    async def ruled_out():
        findings, _ = await assessed(proxy.reached, "busy.example", quiet(), kind="memory")
        return "fleet_wide" in {item.kind for item in findings.ruled_out}

    proxy.warnings = ["PromQL info: metric might not be a counter"]
    assert await ruled_out()
    proxy.warnings = ["No StoreAPIs matched for this query"]
    assert not await ruled_out()


@pytest.mark.parametrize(
    ("name", "part", "fault"),
    [
        ("peers", 'job="node",[^i]*mode', 422),
        ("peers", 'job="node",[^i]*mode', "hang"),
        ("groups", "namedprocess", 503),
        ("memory", "MemAvailable", 500),
        ("up", r"^max\(up", 500),
    ],
)
async def test_a_query_that_fails_costs_only_its_own_part(proxy, name, part, fault):
    proxy.faults = {part: fault}
    settings = {"timeout_seconds": 4} if fault == "hang" else {}
    findings, _ = await assessed(
        proxy.reached, "busy.example", *scenes.hog_scene(), settings=settings
    )
    assert "at most 90%, against 5% before" in said(findings)
    assert gap_of(findings).startswith(f"for {name}, it ")
    assert ("3 of its 4 peers" in said(findings)) == (name != "peers")


async def test_hosts_of_one_name_are_told_apart_by_their_cluster(prometheus):
    east, west, either, other = [
        (await assessed(prometheus, "twin.example", quiet(), **labels))[0]
        for labels in ({"cluster": "east"}, {"cluster": "west"}, {}, {"cluster": "north"})
    ]
    assert "at most 90%" in said(east) and "at no more than 5%" in said(west)
    assert not said(either) and "several clusters (east, west)" in gap_of(either)
    assert not said(other) and "no node_exporter series" in gap_of(other)


async def test_a_cluster_that_only_the_alert_has_hides_no_series(prometheus):
    findings, _ = await assessed(prometheus, "named.example", quiet(), cluster="east")
    assert findings.cause.subject.command == "gzip"


async def test_alerts_of_two_clusters_share_no_history(prometheus):
    activities = CollectActivities(
        Settings(prometheus={"url": prometheus[0]}), installed().collectors
    )
    window = Window(start=prometheus[1] - timedelta(minutes=40))

    async def last(cluster):
        alert = Alert(name="HighCPU", host="twin.example", labels={"cluster": cluster})
        wanted = CollectInput(
            key="k", collector="Prometheus", alert=alert, window=window, share_since=0
        )
        return (await activities.query(wanted)).frames()[0].facts["series"]["cpu"][-1][1]

    assert await asyncio.gather(last("east"), last("west")) == pytest.approx([0.9, 0.05])


async def test_the_tenant_is_sent_and_its_lack_is_explained(proxy):
    proxy.tenant = "team-a"
    findings, _ = await assessed(proxy.reached, "busy.example", quiet())
    assert "need prometheus.tenant" in gap_of(findings)
    settings = {"tenant": "team-a"}
    findings, _ = await assessed(proxy.reached, "busy.example", quiet(), settings=settings)
    assert "at most 90%" in said(findings)
    with pytest.raises(ValueError, match="the tenant's id"):
        Settings(prometheus={"tenant": "a\r\nb"})
