"""The series that show a service's requests, CPU and memory, and the queries for them.

Each query gives one series for each value of the label `name`.
"""

from collections.abc import Iterable
from typing import NamedTuple

from firsthand.integrations.telemetry.metrics import Metric
from firsthand.servers.promql import POD_NAME, literal, quoted


class Histogram(NamedTuple):
    """Of the durations of requests."""

    metric: str
    labels: tuple[str, ...]  # that name the service; the last one that a series has counts
    served: str = ""  # matches the requests as the service times them
    failed: str = ""  # matches those that failed; or with no operator, names a counter of them
    called: str = ""  # matches the requests as its callers time them
    ends: tuple[str, str] | None = None  # the labels of the caller and the callee, in those
    called_metric: str = ""  # if those are in another histogram

    @property
    def counter(self) -> str:
        return f"{self.metric}_count"


_OTEL = ("job", "exported_job", "service_name")
_SPANS = 'span_kind=~"SPAN_KIND_(SERVER|CONSUMER)"', 'status_code="STATUS_CODE_ERROR"'
_GRPC_FAULTS = "2|4|12|13|14|15"  # the codes that blame the server

# The best first: a service's own metrics count every request, and those made from spans may not.
HISTOGRAMS = (
    Histogram(
        "http_server_request_duration_seconds", _OTEL, failed='http_response_status_code=~"5.."'
    ),
    Histogram("http_server_duration_milliseconds", _OTEL, failed='http_status_code=~"5.."'),
    Histogram("rpc_server_call_duration_seconds", _OTEL, failed='error_type!=""'),
    Histogram(
        "rpc_server_duration_milliseconds", _OTEL, failed=f'rpc_grpc_status_code=~"{_GRPC_FAULTS}"'
    ),
    Histogram(
        "istio_request_duration_milliseconds",
        ("destination_canonical_service",),
        'reporter="destination"',
        'response_code=~"5..|0"',
        'reporter="source"',
        ("source_canonical_service", "destination_canonical_service"),
    ),
    Histogram(
        "response_latency_ms",  # Linkerd
        ("statefulset", "deployment"),
        'direction="inbound"',
        'status_code=~"5.."',
        'direction="outbound"',
        ("deployment", "dst_deployment"),
    ),
    Histogram("traces_span_metrics_duration_milliseconds", ("service_name",), *_SPANS),
    Histogram("traces_span_metrics_duration_seconds", ("service_name",), *_SPANS),
    Histogram("duration_milliseconds", ("service_name",), *_SPANS),  # older collectors
    Histogram("traces_spanmetrics_latency", ("service",), *_SPANS),  # Tempo, in seconds
    Histogram(
        "traces_service_graph_request_server_seconds",
        ("server",),
        failed="traces_service_graph_request_failed_total",
        ends=("client", "server"),
        called_metric="traces_service_graph_request_client_seconds",
    ),
)
CONTAINER_CPU = "container_cpu_usage_seconds_total"
PROCESS_CPU = ("process_cpu_time_seconds_total", "process_cpu_seconds_total")


def scrape_intervals(seconds: int) -> str:
    """For each of the counters above that has had a sample in so long, the seconds between two."""
    queries = []
    for counter in (*(one.counter for one in HISTOGRAMS), CONTAINER_CPU, *PROCESS_CPU):
        recent = f"{counter}[{seconds}s]"
        # The first is exact, but needs a series that has just risen.
        exact = f"quantile(0.5, idelta({recent}) / irate({recent}) > 0)"
        interval = f"{exact} or {seconds} / max(count_over_time({recent}))"
        queries.append(f'label_replace({interval}, "name", "{counter}", "", "")')
    return " or ".join(queries)


def _rate(metric: str, window: str, *matchers: str) -> str:
    return f"rate({metric}{{{','.join(filter(None, matchers))}}}[{window}])"


def _named(query: str, labels: Iterable[str]) -> str:
    for label in labels:  # OpenTelemetry's job is NAMESPACE/SERVICE
        pattern = "(?:.*/)?(.+)" if label.endswith("job") else "(.+)"
        query = f'label_replace({query}, "name", "$1", "{label}", "{pattern}")'
    return query


def of_requests(one: Histogram, window: str) -> dict[Metric, str]:
    to_ms = 1 if one.metric.endswith(("_milliseconds", "_ms")) else 1000

    def total(metric: str, *matchers: str, labels: Iterable[str] = one.labels, by: str = "") -> str:
        return f"sum by (name{by}) ({_named(_rate(metric, window, *matchers), labels)})"

    requests = total(one.counter, one.served)
    failed = total(one.counter, one.served, one.failed) if "=" in one.failed else total(one.failed)
    buckets = total(f"{one.metric}_bucket", one.served, by=", le")
    queries: dict[Metric, str] = {
        "requests": requests,
        "errors": f"({failed} or 0 * {requests}) / {requests}",
        "latency": f"{to_ms} * {total(f'{one.metric}_sum', one.served)} / {requests}",
        "tail_latency": f"{to_ms} * histogram_quantile(0.95, {buckets})",
    }
    if one.ends:
        time, count = (
            total(f"{one.called_metric or one.metric}_{part}", one.called, labels=one.ends[1:])
            for part in ("sum", "count")
        )
        queries["caller_latency"] = f"{to_ms} * {time} / {count}"
    return queries


def calls(one: Histogram, seconds: int) -> str:
    """A series for each pair with a request between them in so long."""
    rate = _rate(one.counter, f"{seconds}s", one.called)
    return f"sum by ({', '.join(one.ends or ())}) ({rate}) > 0"


def of_containers(services: Iterable[str], window: str) -> dict[Metric, str]:
    """For the busiest container in the pods of each workload that has a service's name."""
    pods = quoted(f"({'|'.join(map(literal, services))})(-.*)?")
    wanted = f'pod=~{pods},container!~"|POD"'

    def each(query: str) -> str:
        return f"max by (namespace, pod, container) ({query})"

    def limit(resource: str) -> str:
        return each(f'kube_pod_container_resource_limits{{{wanted},resource="{resource}"}} > 0')

    def busiest(query: str) -> str:
        return f'max by (name) (label_replace({query}, "name", "$1", "pod", "{POD_NAME}"))'

    cores = each(_rate(CONTAINER_CPU, window, wanted))
    memory = each(f"container_memory_working_set_bytes{{{wanted}}}")
    return {
        "cpu": busiest(f"{cores} / {limit('cpu')} or {cores}"),
        "memory": busiest(f"{memory} / {limit('memory')}"),
    }


def of_processes(counter: str, window: str) -> dict[Metric, str]:
    """For the busiest instance of each service."""
    cores = _named(_rate(counter, window), _OTEL)
    return {"cpu": f"max by (name) (sum by (name, instance, exported_instance) ({cores}))"}
