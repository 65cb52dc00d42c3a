"""Nodes, namespaces and quotas."""

import re

from outside.cloudops.describe.metadata import conditions, metadata
from outside.cloudops.describe.text import Field, Json, present, table


def node(described: Field) -> Json:
    taints = re.findall(r"([^=:\s]+)(?:=(\S*))?:(\w+)", "\n".join(described["Taints"].lines()))
    system = described["System Info"]
    spec = present(
        podCIDR=described["PodCIDR"].value,
        unschedulable=described["Unschedulable"].value == "true" or None,
        taints=[present(key=key, value=value, effect=effect) for key, value, effect in taints],
    )
    status = present(
        conditions=conditions(described),
        addresses=[{"type": one.name, "address": one.value} for one in described["Addresses"]],
        capacity=described["Capacity"].mapping(),
        allocatable=described["Allocatable"].mapping(),
        nodeInfo=present(
            kernelVersion=system["Kernel Version"].value,
            osImage=system["OS Image"].value,
            operatingSystem=system["Operating System"].value,
            architecture=system["Architecture"].value,
            containerRuntimeVersion=system["Container Runtime Version"].value,
            kubeletVersion=system["Kubelet Version"].value,
        ),
    )
    return {"metadata": metadata(described), "spec": spec, "status": status}


def namespace(described: Field) -> Json:
    return {"metadata": metadata(described), "status": {"phase": described["Status"].value}}


def quota(described: Field) -> Json:
    start = next(n for n, line in enumerate(described.body) if line.startswith("Resource "))
    rows = table(described.body[start:])
    hard = {row["Resource"]: row["Hard"] for row in rows}
    used = {row["Resource"]: row["Used"] for row in rows}
    return {
        "metadata": metadata(described),
        "spec": {"hard": hard},
        "status": {"hard": hard, "used": used},
    }
