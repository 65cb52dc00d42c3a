"""Pods, and the pod templates of workloads."""

import re

from outside.cloudops.describe.containers import container, container_status
from outside.cloudops.describe.metadata import conditions, metadata
from outside.cloudops.describe.storage import volume_source
from outside.cloudops.describe.text import Field, Json, date, pairs, present, timestamp

_TOLERATION = re.compile(r"([^=: ]*)(?:=([^: ]*))?(?::(\w+))? ?(op=Exists)?(?: for (\d+)s)?")


def pod(described: Field) -> Json:
    node, _, host_ip = described["Node"].value.partition("/")
    phase = described["Status"].value
    if phase.startswith("Terminating"):  # printed in place of the phase
        phase = "Running" if described["IP"].value else "Pending"
    status = present(
        phase=phase,
        reason=described["Reason"].value,
        message=described["Message"].value,
        conditions=conditions(described),
        hostIP=host_ip,
        podIP=described["IP"].value,
        startTime=timestamp(date(described["Start Time"].value)),
        qosClass=described["QoS Class"].value,
        initContainerStatuses=list(
            filter(None, map(container_status, described["Init Containers"]))
        ),
        containerStatuses=list(filter(None, map(container_status, described["Containers"]))),
    )
    spec = _spec(described) | present(nodeName=node)
    return {"metadata": metadata(described), "spec": spec, "status": status}


def pod_template(field: Field) -> Json:
    return {"metadata": metadata(field), "spec": _spec(field)}


def _spec(field: Field) -> Json:
    return present(
        serviceAccountName=field["Service Account"].value,
        priorityClassName=field["Priority Class Name"].value,
        initContainers=[container(one) for one in field["Init Containers"]],
        containers=[container(one) for one in field["Containers"]],
        volumes=[{"name": one.name} | volume_source(one) for one in field["Volumes"]],
        nodeSelector=pairs(field["Node-Selectors"].lines()),
        tolerations=[_toleration(line) for line in field["Tolerations"].lines()],
    )


def _toleration(line: str) -> Json:
    if line == "op=Exists":
        return {"operator": "Exists"}
    key, value, effect, exists, seconds = _TOLERATION.findall(line)[0]
    return present(
        key=key,
        operator="Exists" if exists else "Equal",
        value=value,
        effect=effect,
        tolerationSeconds=int(seconds) if seconds else None,
    )
