"""One investigator a resource. Each confirms the symptom, then proposes and rules out causes."""

from firsthand.core.alert import Kind
from firsthand.diagnosis.case import Investigator
from firsthand.diagnosis.causes import (
    cpu,
    descriptors,
    disk_io,
    disk_space,
    inodes,
    load,
    memory,
    network,
    oom,
    service,
    throttling,
    timing,
)

INVESTIGATORS: dict[Kind, tuple[Investigator, ...]] = {
    "cpu": (cpu.investigate, throttling.investigate, disk_io.behind_iowait, timing.investigate),
    "load": (load.investigate, throttling.investigate, timing.investigate),
    "memory": (memory.investigate,),
    "oom": (oom.investigate,),
    "disk_space": (disk_space.investigate,),
    "inodes": (inodes.investigate,),
    "disk_io": (disk_io.investigate, timing.investigate),
    "network": (network.investigate,),
    "fd": (descriptors.investigate,),
    "service_down": (service.investigate,),
    "other": (cpu.investigate, memory.investigate, disk_space.investigate, oom.investigate),
}
