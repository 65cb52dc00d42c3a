"""Collects a namespace's metrics, from Prometheus or from a dump's `metrics.json`."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from firsthand.core.text import one_line
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Unavailable
from firsthand.integrations.kubernetes import TYPE, configured, kubernetes, metric_queries
from firsthand.integrations.kubernetes.objects import Ref
from firsthand.integrations.kubernetes.workload_metrics import (
    METRICS,
    Metrics,
    Values,
    WorkloadMetric,
)
from firsthand.io import web
from firsthand.servers.prometheus import Points, Queries, span_of
from firsthand.servers.promql import exactly_or_absent

_POINTS = 60  # half of them in the window, and half in the baseline before it
_LEAST_STEP = 60  # seconds; a rate over two steps then holds two scrapes
_MOST_WORKLOADS, _MOST_NODES = 150, 100  # so that the capture stays under its cap


def _namespace(request: Request) -> str:
    target = request.target
    if not (target and target.type == TYPE and target.id):
        return ""
    ref = Ref.read(target.id)
    return ref.name if ref.kind == "Namespace" else ref.namespace


def _saved_file(request: Request) -> Path | None:
    settings = configured(request.settings)
    file = Path(settings.dump, "metrics.json") if settings and settings.dump else None
    return file if file and file.is_file() else None


def _is_wanted(request: Request) -> bool:
    return bool(_namespace(request) and (request.settings.prometheus.url or _saved_file(request)))


@kubernetes.query(
    METRICS,
    when=_is_wanted,
    shared_by=lambda request: (_namespace(request), _cluster(request), request.window),
    seconds=lambda settings: settings.prometheus.timeout_seconds,
    doctor=False,
)
async def collect(request: Request) -> CollectorResult:
    if file := _saved_file(request):
        metrics, blind = await asyncio.to_thread(_read, file), ""
    else:
        metrics, blind = await _ask(request)
    kept = _within_limits(metrics)
    if left_out := len(metrics.workloads) - len(kept.workloads):
        blind = "; ".join(
            filter(None, [blind, f"the {left_out} least busy workloads are left out"])
        )
    coverage = f"read the metrics of {len(kept.workloads)} workloads, {kept.step:g} s apart"
    return CollectorResult([Frame(time.time(), facts=kept.model_dump())], coverage, blind)


def _read(file: Path) -> Metrics:
    try:
        return Metrics.model_validate_json(file.read_bytes())
    except OSError as error:
        raise Unavailable(f"{file} can't be read ({error.strerror})") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its text"
        raise Unavailable(one_line(f"{file} is wrong at {where}: {first['msg']}")) from None


def _cluster(request: Request) -> str:
    """A matcher. A plain Prometheus adds the cluster to its alerts, and not to its series."""
    label, settings = request.settings.prometheus.cluster_label, configured(request.settings)
    name = (settings and settings.cluster) or request.alert.label(label)
    return f"{label}=~{exactly_or_absent(name)}" if name else f'{label}=~".*"'


def _span(window: Window) -> dict[str, float]:
    """The window, and as long again before it."""
    span = span_of(window, _POINTS // 2)
    step = max(_LEAST_STEP, span["step"])
    return {"start": round(span["end"] - step * _POINTS, 3), "end": span["end"], "step": step}


async def _ask(request: Request) -> tuple[Metrics, str]:
    """The metrics, and what is missing from them."""
    namespace, cluster = _namespace(request), _cluster(request)
    queries, span = Queries(request.settings.prometheus), _span(request.window)
    step = int(span["step"])
    try:
        query = metric_queries.calls(namespace, cluster, step * _POINTS)
        pairs = await queries.need("calls", query, {"time": span["end"]}, share=0.5)
    except web.Failed as error:
        raise Unavailable(f"{error}; check prometheus.url") from None
    calls = defaultdict(list)
    for labels, _ in pairs:
        calls[labels.get("source_workload", "")].append(labels.get("destination_workload", ""))
    workloads: dict[str, dict[WorkloadMetric, Values]] = defaultdict(dict)
    for metric, query in metric_queries.of_workloads(namespace, cluster, 2 * step).items():
        for labels, points in await queries.ask(metric, query, span):
            if name := labels.get("workload"):
                workloads[name][metric] = _evenly_spaced(points, span)
    if not workloads:
        reason = f"Prometheus has no series from cAdvisor or Istio for the namespace {namespace}"
        raise Unavailable(queries.blind() or reason)
    nodes = await queries.ask("retransmits", metric_queries.retransmits(cluster, 2 * step), span)
    metrics = Metrics(
        start=span["start"],
        step=step,
        window_start=request.window.start.timestamp(),
        workloads=workloads,
        nodes={
            labels.get("nodename", ""): {"retransmits": _evenly_spaced(points, span)}
            for labels, points in nodes
        },
        calls=calls,
    )
    timed = any(one.keys() & {"latency", "server_latency"} for one in workloads.values())
    return metrics, queries.blind() or ("" if timed else "it has no latencies from Istio")


def _evenly_spaced(points: Points, span: dict[str, float]) -> Values:
    values: Values = [None] * (_POINTS + 1)
    for at, value in points:
        # Some servers move the times to a multiple of the step.
        if 0 <= (place := round((at - span["start"]) / span["step"])) <= _POINTS:
            values[place] = value
    return values


def _within_limits(metrics: Metrics) -> Metrics:
    """Keeps the busiest workloads, and the nodes that resend the most, to three digits."""

    def rounded(series: Mapping[Any, Values]) -> dict[str, Values]:
        return {name: [v and float(f"{v:.3g}") for v in series[name]] for name in series}

    def peak(values: Values) -> float:
        return max(filter(None, values), default=0)

    workloads = sorted(
        metrics.workloads.items(),
        key=lambda item: [-peak(item[1].get(metric, [])) for metric in ("request_rate", "cpu")],
    )
    nodes = sorted(metrics.nodes.items(), key=lambda item: -peak(item[1].get("retransmits", [])))
    kept = {
        "workloads": {name: rounded(series) for name, series in workloads[:_MOST_WORKLOADS]},
        "nodes": {name: rounded(series) for name, series in nodes[:_MOST_NODES]},
    }
    return metrics.model_copy(update=kept)
