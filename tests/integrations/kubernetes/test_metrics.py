"""The collector, on a real Prometheus that is given a made-up past, and on a dump."""

import json
import random
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from firsthand import Alert, Settings
from firsthand.activities.diagnosis.collect import CollectActivities
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.targets import Target
from firsthand.hosts.collecting import CollectInput
from firsthand.integrations.kubernetes.checks.slowness import slow_spots
from firsthand.integrations.kubernetes.workload_metrics import METRICS, Metrics
from support import servers
from support.faults import Lab

PODS = {
    "web": ["web-7d9f8b6c5d-x2k4p", "web-7d9f8b6c5d-b8n7q"],
    "auth-token": ["auth-token-5f6d7c9b8-zz9lm"],
    "db": ["db-0"],
    "log-agent": ["log-agent-w4v6t"],
}


def rates(namespace, fault):
    """Each counter's name, labels and rate. `fault` is the one that is under way, if any."""
    for workload, pods in PODS.items():
        busy = fault == "busy" and workload == "db"
        for pod in pods:
            whole = f'namespace="{namespace}",pod="{pod}"'
            for labels in (whole, f'{whole},container="main"'):
                yield "container_cpu_usage_seconds_total", labels, 0.5 if busy else 0.1
                yield "container_cpu_cfs_periods_total", labels, 10
                yield "container_cpu_cfs_throttled_periods_total", labels, 8 * busy
            yield "container_network_receive_packets_total", whole, 100
    if namespace == "busy":  # it has no mesh
        return
    for caller, callee in (("unknown", "web"), ("web", "auth-token")):
        for reporter in ("destination",) if caller == "unknown" else ("source", "destination"):
            labels = (
                f'reporter="{reporter}",source_workload="{caller}",destination_workload="{callee}",'
                f'source_workload_namespace="{caller if caller == "unknown" else namespace}",'
                f'destination_workload_namespace="{namespace}"'
            )
            yield "istio_requests_total", f'{labels},response_code="200"', 9
            yield "istio_requests_total", f'{labels},response_code="503"', 1
            slow = fault == "delayed" and (callee == "web" or reporter == "source")
            for bound in ("10", "250", "500", "+Inf"):
                rate = 0 if slow and bound in ("10", "250") else 10
                yield "istio_request_duration_milliseconds_bucket", f'{labels},le="{bound}"', rate


def past(now):
    """In each namespace, what it is named for began ten minutes ago."""
    samples, totals = defaultdict(list), defaultdict(float)
    for at in range(now - 3900, now + 1, 30):
        node = 'instance="10.0.0.1:9100"'
        counters = [("node_netstat_Tcp_RetransSegs", node, 2)]
        for name in ("calm", "delayed", "busy"):
            counters += rates(name, name if now - at < 600 else None)
        for name, labels, rate in counters:
            series = f'{name}{{{labels},cluster="east"}}'
            totals[series] += rate * 30
            samples[series].append(f"{series} {totals[series]} {at}\n")
        series = f'node_uname_info{{{node},nodename="node-1",cluster="east"}}'
        samples[series].append(f"{series} 1 {at}\n")
    return "".join(line for series in sorted(samples) for line in samples[series])


@pytest.fixture(scope="module")
def prometheus():
    with Lab(seconds=600) as lab:
        yield {"url": servers.prometheus(lab, samples=past(int(time.time())))}


async def capture(target, prometheus=None, **kubernetes):
    wanted = CollectInput(
        key="k",
        collector=METRICS,
        alert=Alert(name="Slow"),
        window=Window(start=datetime.now(UTC) - timedelta(minutes=30)),
        target=Target(type="kubernetes", id=target),
    )
    settings = Settings(prometheus=prometheus or {}, kubernetes=kubernetes)
    return await CollectActivities(settings, installed().collectors).query(wanted)


def metrics_in(captured):
    assert not captured.missing
    return Metrics.model_validate(captured.frames()[0].facts)


async def test_each_query_gives_its_figure_by_workload(prometheus):
    captured = await capture("Deployment/calm/web", prometheus, cluster="east")
    metrics = metrics_in(captured)
    usual = {
        name: {metric: metrics.of_workload(name, metric).baseline for metric in series}
        for name, series in metrics.workloads.items()
    }
    pod = {"cpu": 0.1, "throttled": 0, "packets": 100}
    served = {"server_latency": 9, "request_rate": 10, "success_rate": 0.9}
    assert usual == {
        "web": served | {"cpu": 0.2, "throttled": 0, "packets": 200},
        "auth-token": pod | served | {"latency": 9, "median_latency": 5},
        "db": pod,
        "log-agent": pod,
    }
    assert metrics.of_node("node-1", "retransmits").baseline == 2
    assert (metrics.calls, captured.blind) == ({"web": ["auth-token"]}, "")
    assert slow_spots(metrics, {}) is None


async def test_a_delay_is_told_by_the_two_ends_of_a_call(prometheus):
    found = slow_spots(metrics_in(await capture("Namespace/delayed", prometheus)), {})
    assert (found.cause.kind, found.cause.path) == ("network_delay", ["web", "auth-token"])
    assert not found.cause.by_elimination
    assert found.start == pytest.approx(time.time() - 600, abs=120)


async def test_without_a_mesh_it_says_so_and_still_sees_throttling(prometheus):
    captured = await capture("Namespace/busy", prometheus)
    cause = slow_spots(metrics_in(captured), {}).cause
    assert (cause.kind, cause.name) == ("cpu_saturated", "db")
    assert captured.blind == "it has no latencies from Istio"


async def test_the_series_of_another_cluster_are_not_used(prometheus):
    captured = await capture("Namespace/busy", prometheus, cluster='we"st|.*')
    assert "no series from cAdvisor or Istio for the namespace busy" in captured.missing


async def test_a_server_that_refuses_is_reported(prometheus):
    captured = await capture("Namespace/calm", {"url": prometheus["url"] + "/elsewhere"})
    assert captured.missing.endswith("check prometheus.url")


async def test_a_large_dump_is_cut_to_its_busiest_workloads(tmp_path):
    noise = random.Random(0).uniform
    names = ("latency", "median_latency", "server_latency", "cpu", "throttled", "packets")
    workloads = {
        f"service-{n}": {name: [noise(1, 999) for _ in range(61)] for name in names}
        | {"request_rate": [n] * 61}
        for n in range(400)
    }
    saved = {"start": 0, "step": 60, "window_start": 1800, "workloads": workloads}
    (tmp_path / "metrics.json").write_text(json.dumps(saved))
    captured = await capture("Namespace/shop", dump=str(tmp_path))
    assert metrics_in(captured).workloads.keys() == {f"service-{n}" for n in range(250, 400)}
    assert captured.blind == "the 250 least busy workloads are left out"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{", "is wrong at its text"),
        ('{"start": 0, "step": 0, "window_start": 0}', "is wrong at step"),
        ('{"start": 0, "step": 1, "window_start": 0, "nodes": {"a": {"x": []}}}', "nodes.a.x"),
    ],
)
async def test_a_damaged_file_is_reported(tmp_path, text, problem):
    (tmp_path / "metrics.json").write_text(text)
    assert problem in (await capture("Namespace/shop", dump=str(tmp_path))).missing
