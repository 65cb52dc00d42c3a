"""The metrics of one namespace, as they are captured and as a dump's `metrics.json` holds them."""

from typing import Literal

from pydantic import Field, FiniteFloat

from firsthand.core.value import Value
from firsthand.diagnosis.baselines import Series

METRICS = "kubernetes.metrics"

WorkloadMetric = Literal[
    "latency",  # ms: a high percentile, as its callers time it
    "median_latency",  # ms, as its callers time it
    "server_latency",  # ms: the percentile of `latency`, as its own proxy times it
    "request_rate",  # a second, as its own proxy counts them
    "success_rate",  # from 0 to 1
    "cpu",  # cores, of all its pods
    "throttled",  # the share of time for which its worst container is held at its CPU limit
    "packets",  # received a second
]
NodeMetric = Literal["retransmits"]  # TCP segments a second

Values = list[FiniteFloat | None]


class Metrics(Value):
    """Value `n` of each series is that at `start + n * step`. Times are Unix seconds."""

    start: FiniteFloat
    step: FiniteFloat = Field(gt=0)
    window_start: FiniteFloat  # what comes before is the baseline
    workloads: dict[str, dict[WorkloadMetric, Values]] = {}
    nodes: dict[str, dict[NodeMetric, Values]] = {}
    calls: dict[str, list[str]] = {}  # by caller

    @property
    def end(self) -> float:
        lengths = (len(values) for one in self.workloads.values() for values in one.values())
        return self.start + self.step * max(lengths, default=0)

    def of_workload(self, name: str, metric: WorkloadMetric) -> Series:
        return self._series(self.workloads.get(name, {}).get(metric, []))

    def of_node(self, name: str, metric: NodeMetric) -> Series:
        return self._series(self.nodes.get(name, {}).get(metric, []))

    def _series(self, values: Values) -> Series:
        return Series(self.start, self.step, self.window_start, values)
