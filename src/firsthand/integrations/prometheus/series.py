"""What Prometheus has kept about a host: the measures, and the form in which they are captured."""

from typing import NamedTuple

from firsthand.core.text import percent, size
from firsthand.core.value import Value

HISTORY = "Prometheus"  # no collector of a user's can have this name
EXPRESSION = "Prometheus.expression"

Points = list[tuple[float, float]]


class Measure(NamedTuple):
    title: str
    rise: float  # by how much it must go up to count as having risen
    unit: str = "share"

    def words(self, value: float) -> str:
        if self.unit == "bytes":
            return f"{size(value)}/s"
        return percent(value) if self.unit == "share" else f"{value:.1f}"


# By the kind of alert that is about each.
MEASURES = {
    "cpu": Measure("CPU use", 0.25),
    "load": Measure("load per CPU", 0.7, "number"),
    "memory": Measure("memory use", 0.15),
    "disk_space": Measure("disk space use", 0.1),
    "inodes": Measure("inode use", 0.1),
    "disk_io": Measure("disk busy time", 0.3),
    "network": Measure("network traffic", 10 * 2**20, "bytes"),
    "fd": Measure("file handle use", 0.2),
}


class History(Value):
    target: str  # the value of the host's label
    job: str
    step: float
    up: Points = []
    series: dict[str, Points] = {}
    peers: dict[str, float] = {}  # the alert's measure on the job's other hosts, when it fired
    groups: dict[str, Points] = {}  # the same measure by process group, from process-exporter
    partial: list[str] = []  # of "up", "peers", "groups" and the series, those that may lack data


class Carrier(Value):
    """A series for which an alert's expression was true."""

    labels: dict[str, str]
    times: list[float]
    own: bool  # the alert is about this one


class ExpressionHistory(Value):
    start: float
    end: float
    step: float
    carriers: list[Carrier]  # the first few
    true_now: int  # of all
    values: Points = []  # of the alert's own series, whether above its threshold or not

    def holds(self, carrier: Carrier) -> bool:
        return carrier.times[-1] > self.end - self.step / 2
