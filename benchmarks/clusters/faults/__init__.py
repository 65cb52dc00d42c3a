"""The faults. Each breaks something, waits until that shows, and returns what is to blame."""

from clusters.faults import (
    admission,
    containers,
    controllers,
    controls,
    images,
    network,
    node,
    probes,
    references,
    scheduling,
    storage,
    traps,
)
from clusters.registry import FAULTS

__all__ = [
    "FAULTS",
    "admission",
    "containers",
    "controllers",
    "controls",
    "images",
    "network",
    "node",
    "probes",
    "references",
    "scheduling",
    "storage",
    "traps",
]
