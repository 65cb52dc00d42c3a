"""Which workloads slowed together, what their other metrics did meanwhile, and how to say so."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from firsthand.diagnosis.baselines import Departure
from firsthand.diagnosis.call_graph import MOST_CALLS, CallGraph
from firsthand.integrations.kubernetes.workload_metrics import Metrics, WorkloadMetric

TIMES = 3  # its baseline, for a series to have departed
GREW = 1.5  # times its baseline, for one that only supports or rules out a cause
_LEAST_ADDED_MS = 10

# The subject of a sentence about each metric, and its unit if that isn't a time.
_WORDS = {
    "latency": ("The latency of {}", ""),
    "median_latency": ("The median latency of {}", ""),
    "server_latency": ("The latency inside {}", ""),
    "request_rate": ("Requests to {}", " a second"),
    "cpu": ("The CPU use of {}", " cores"),
    "packets": ("Packets to {}", " a second"),
}


class Fact(NamedTuple):
    metric: str  # its name in Metrics, or "calls"
    sentence: str


@dataclass(frozen=True)
class SlowCause:
    kind: Literal["cpu_saturated", "network_delay", "node_network_delay", "node_packet_loss"]
    name: str  # of a node if the kind begins with "node", and otherwise of a workload
    summary: str
    evidence: list[Fact]
    path: list[str]  # of callers, from the most upstream slow workload down to the fault
    by_elimination: bool = False  # no measurement singles it out: it is what is left


class SlowWorkloads:
    """Those of the worst episode. What was slow at another time has another cause.

    Attributes:
        rises: The rise in latency of each. Empty if none slowed.
        deepest: Those that don't merely wait for another, the slowest first.
        origins: Those of the deepest that a cause must explain. The others added little.
    """

    def __init__(self, metrics: Metrics, nodes_of: Mapping[str, set[str]]) -> None:
        self.metrics, self.nodes_of = metrics, nodes_of
        self.nodes = sorted(set().union(*nodes_of.values()))
        self.graph = CallGraph(metrics.calls)
        self._found = {n: rise for n in metrics.workloads if (rise := _latency_rise(metrics, n))}
        rises = {name: rise for name, (_, rise) in self._found.items()}
        worst = max(rises.values(), key=lambda rise: rise.seconds * rise.added, default=None)
        self.rises = {n: rise for n, rise in rises.items() if worst and rise.share_within(worst)}
        self.deepest = self.graph.deepest(self.rises)
        self.origins = {
            n for n in self.deepest if rises[n].added * MOST_CALLS >= self.episode.added
        }

    @property
    def episode(self) -> Departure:
        return self.rises[self.deepest[0]]

    def during(self, name: str, metric: WorkloadMetric) -> Departure | None:
        """What a metric did while that workload was slow, or else during the episode."""
        return self.metrics.of_workload(name, metric).over(self.rises.get(name, self.episode))

    def is_timed(self, name: str) -> bool:
        return name in self.rises or self.during(name, "latency") is not None

    def path_to(self, name: str) -> list[str]:
        return self.graph.path_to(name, self.rises)

    def latency(self, name: str) -> Fact:
        return change(name, *self._found[name])

    def changes(self, name: str, *metrics: WorkloadMetric) -> list[Fact]:
        return [change(name, one, seen) for one in metrics if (seen := self.during(name, one))]


def _latency_rise(metrics: Metrics, name: str) -> tuple[WorkloadMetric, Departure] | None:
    # A workload that is called from outside the mesh is timed only by its own proxy.
    for metric in ("latency", "median_latency", "server_latency"):
        if rise := metrics.of_workload(name, metric).rise(TIMES, _LEAST_ADDED_MS):
            return metric, rise
    return None


def change(name: str, metric: WorkloadMetric, seen: Departure) -> Fact:
    subject, unit = _WORDS[metric]
    before, during = (number(v) if unit else milliseconds(v) for v in (seen.before, seen.during))
    verb = f"stayed at {during}" if before == during else f"went from {before} to {during}"
    return Fact(metric, f"{subject.format(name)} {verb}{unit}.")


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"


def milliseconds(value: float) -> str:
    return f"{value / 1000:.1f} s" if value >= 1000 else f"{number(value)} ms"
