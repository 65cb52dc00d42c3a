"""A real Prometheus whose past has one service for each kind of series."""

import time
from collections import defaultdict
from types import SimpleNamespace

import pytest

from firsthand import Settings
from firsthand.integrations.telemetry import doctor
from firsthand.integrations.telemetry.tables import Period, open_tables
from support import servers
from support.faults import Lab
from support.telemetry_stores import load

END, SCRAPE = int(time.time()), 15
PERIOD = Period(END - 1800, END)
ONSET = END - 300
SERVER = {"span_kind": "SPAN_KIND_SERVER"}
FAILED = {"status_code": "STATUS_CODE_ERROR"}
ISTIO = {"source_canonical_service": "front", "destination_canonical_service": "istio"}
GRAPH = {"client": "istio", "server": "graph"}
# By service: its histogram, its units in a second, its labels, and those of a failure.
SERVED = {
    "front": (
        "http_server_request_duration_seconds",
        1,
        {"job": "collector", "exported_job": "shop/front"},
        {"http_response_status_code": "503"},
    ),
    "old": ("http_server_duration_milliseconds", 1000, {"job": "old"}, {"http_status_code": "500"}),
    "grpc": (
        "rpc_server_duration_milliseconds",
        1000,
        {"job": "collector", "service_name": "grpc"},
        {"rpc_grpc_status_code": "14"},
    ),
    "istio": (
        "istio_request_duration_milliseconds",
        1000,
        {**ISTIO, "reporter": "destination"},
        {"response_code": "0"},
    ),
    "linkerd": (
        "response_latency_ms",
        1000,
        {"deployment": "linkerd", "direction": "inbound"},
        {"status_code": "502"},
    ),
    "spans": (
        "traces_span_metrics_duration_milliseconds",
        1000,
        {"service_name": "spans", **SERVER},
        FAILED,
    ),
    "tempo": ("traces_spanmetrics_latency", 1, {"service": "tempo", **SERVER}, FAILED),
    "graph": ("traces_service_graph_request_server_seconds", 1, GRAPH, {"failed": "true"}),
}


class Past:
    def __init__(self):
        self.lines = defaultdict(list)

    def add(self, metric, labels, before, after, counter=True):
        """A counter's rates, or a gauge's values, before and after the onset."""
        labels = ",".join(f'{key}="{value}"' for key, value in labels.items())
        for at in range(END - 2100, END + 1, SCRAPE):
            total = before * (min(at, ONSET) - END + 3000) + after * max(0, at - ONSET)
            value = total if counter else after if at > ONSET else before
            self.lines[metric].append(f"{metric}{{{labels}}} {value} {at}\n")

    def histogram(self, metric, unit, labels, rates, seconds=(0.05, 0.4)):
        self.add(f"{metric}_count", labels, *rates)
        self.add(
            f"{metric}_sum", labels, *(r * s * unit for r, s in zip(rates, seconds, strict=True))
        )
        for edge in (0.1, 0.5, float("inf")):
            within = (r * (s <= edge) for r, s in zip(rates, seconds, strict=True))
            self.add(
                f"{metric}_bucket",
                labels | {"le": f"{edge * unit}".replace("inf", "+Inf")},
                *within,
            )


@pytest.fixture(scope="module")
def url():
    past = Past()
    for metric, unit, labels, failure in SERVED.values():
        past.histogram(metric, unit, labels, (10, 15))
        past.histogram(metric, unit, labels | failure, (0, 5))
    past.add("traces_service_graph_request_failed_total", GRAPH, 0, 5)
    outbound = {"deployment": "front", "dst_deployment": "linkerd", "direction": "outbound"}
    for metric, unit, labels in [
        ("istio_request_duration_milliseconds", 1000, {**ISTIO, "reporter": "source"}),
        ("response_latency_ms", 1000, outbound),
        ("traces_service_graph_request_client_seconds", 1, GRAPH),
    ]:
        past.histogram(metric, unit, labels, (10, 20), (0.06, 0.45))
    past.histogram("http_server_request_duration_seconds", 1, {"job": "grpc"}, (0.1, 0.1))
    past.add("process_cpu_seconds_total", {"job": "old"}, 0.1, 0.9)
    past.add("process_cpu_seconds_total", {"job": "prometheus"}, 0.1, 0.1)
    pod = {"namespace": "shop", "pod": "istio-5d8f7b9c4d-x7k2p", "container": "app"}
    past.add("container_cpu_usage_seconds_total", pod, 0.1, 0.4)
    past.add("container_memory_working_set_bytes", pod, 100, 150, counter=False)
    for resource, limit in {"cpu": 0.5, "memory": 200}.items():
        labels = pod | {"resource": resource}
        past.add("kube_pod_container_resource_limits", labels, limit, limit, counter=False)
    with Lab() as lab:
        samples = "".join(line for lines in past.lines.values() for line in lines)
        yield servers.prometheus(lab, samples=samples)


@pytest.fixture
async def metrics(url):
    with open_tables() as tables:
        await load(tables, PERIOD, prometheus=url)
        assert tables.unread == []
        return tables.metrics[0]


def ends(values):
    return [values[0], values[-1]]


async def test_each_kind_of_series_gives_the_same_figures(metrics):
    assert metrics.services.keys() == SERVED.keys()
    expected = {"requests": [10, 20], "errors": [0, 0.25], "latency": [50, 400]}
    for name, series in metrics.services.items():
        found = {metric: ends(series[metric]) for metric in [*expected, "tail_latency"]}
        assert found == expected | {"tail_latency": [95, 480]}, name


async def test_a_value_is_for_the_step_that_starts_at_its_time(metrics):
    assert (metrics.start, metrics.step) == (PERIOD.start, 30)
    errors = metrics.services["front"]["errors"]
    assert [bool(share) for share in errors] == [False] * 50 + [True] * 10


async def test_calls_cpu_and_memory(metrics):
    def having(metric):
        return {name: ends(of[metric]) for name, of in metrics.services.items() if metric in of}

    assert metrics.calls == {"front": ["istio", "linkerd"], "istio": ["graph"]}
    assert having("caller_latency") == {name: [60, 450] for name in ("istio", "linkerd", "graph")}
    assert having("cpu") == {"istio": [0.2, 0.8], "old": [0.1, 0.9]}
    assert having("memory") == {"istio": [0.5, 0.75]}


async def test_steps_are_no_closer_than_the_scrapes(tables, url):
    await load(tables, Period(END - 60, END), prometheus=url)
    [metrics] = tables.metrics
    assert (metrics.step, metrics.services["front"]["requests"]) == (SCRAPE, [20] * 4)


async def test_a_time_with_no_series_is_said(tables, url):
    await load(tables, Period(END - 9000, END - 8000), prometheus=url)
    assert not tables.metrics
    assert "no request metrics" in tables.unread[0]


async def test_doctor_names_the_series(url, monkeypatch):
    # The series end when the tests were collected, which may be long ago by now.
    monkeypatch.setattr(doctor, "time", SimpleNamespace(time=lambda: END))
    [row] = await doctor.check(Settings(telemetry={}, prometheus={"url": url}))
    assert row.status == "ok"
    assert all(metric in row.detail for metric, *_ in SERVED.values())
