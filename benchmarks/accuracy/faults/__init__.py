"""The faults. Each sets up its host and alert, and returns what is true."""

from accuracy.faults import (
    assorted,
    cpu,
    descriptors,
    disk_io,
    disk_space,
    memory,
    network,
    services,
    tools,
)

__all__ = [
    "assorted",
    "cpu",
    "descriptors",
    "disk_io",
    "disk_space",
    "memory",
    "network",
    "services",
    "tools",
]
