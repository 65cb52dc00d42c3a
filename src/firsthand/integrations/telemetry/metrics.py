"""Services' metrics, as Prometheus gives them and as an exported `metrics.json` holds them."""

from typing import Literal

from pydantic import Field, FiniteFloat

from firsthand.core.value import Value

Metric = Literal[
    "requests",  # a second
    "errors",  # the share of requests that fail, from 0 to 1
    "latency",  # ms: the mean, as the service itself times it
    "tail_latency",  # ms: a high percentile, as the service itself times it
    "caller_latency",  # ms: the mean, as its callers time it
    "cpu",  # the share of its limit that it uses, or with no limit, cores
    "memory",  # the share of its limit that it uses
]
Values = list[FiniteFloat | None]


class Metrics(Value):
    """Value `n` of each series is for the `step` seconds from `start + n * step`. None is a gap."""

    start: FiniteFloat  # Unix seconds
    step: FiniteFloat = Field(gt=0)
    services: dict[str, dict[Metric, Values]] = {}
    calls: dict[str, list[str]] = {}  # by caller
