"""One investigator a resource. Each confirms the symptom, then proposes and rules out causes."""

from firsthand.core.alert import Kind
from firsthand.diagnosis.case import CaseCheck
from firsthand.integrations.linux.checks import (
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

CHECKS: dict[Kind, tuple[CaseCheck, ...]] = {
    "cpu": (cpu.check, throttling.check, disk_io.behind_iowait, timing.check),
    "load": (load.check, throttling.check, timing.check),
    "memory": (memory.check,),
    "oom": (oom.check,),
    "disk_space": (disk_space.check,),
    "inodes": (inodes.check,),
    "disk_io": (disk_io.check, timing.check),
    "network": (network.check,),
    "fd": (descriptors.check,),
    "service_down": (service.check,),
    "other": (cpu.check, memory.check, disk_space.check, oom.check),
}
