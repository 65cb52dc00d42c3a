"""A container's spec and status."""

import re
import textwrap

from outside.cloudops.describe.text import (
    Field,
    Json,
    comma_list,
    date,
    number_or_name,
    present,
    timestamp,
)

_PROBE = re.compile(
    r"(\S+) (.*?) +delay=(\d+)s timeout=(\d+)s period=(\d+)s #success=(\d+) #failure=(\d+)", re.S
)
_KEY_REFERENCE = re.compile(
    r"<set to the key '(.*)' (?:in|of) (secret|config map) '(.*)'>\s+Optional: (\w+)"
)


def container(field: Field) -> Json:
    return present(
        name=field.name,
        image=field["Image"].value,
        command=_arguments(field["Command"]),
        args=_arguments(field["Args"]),
        ports=_ports(field),
        resources=present(limits=field["Limits"].mapping(), requests=field["Requests"].mapping()),
        livenessProbe=_probe(field["Liveness"]),
        readinessProbe=_probe(field["Readiness"]),
        startupProbe=_probe(field["Startup"]),
        envFrom=[_env_source(line) for line in field["Environment Variables from"].lines()],
        env=[_variable(variable) for variable in field["Environment"]],
        volumeMounts=[_mount(line) for line in field["Mounts"].lines()],
    )


def container_status(field: Field) -> Json | None:
    """None until a kubelet has taken the pod."""
    if not field["State"].value:
        return None
    return present(
        name=field.name,
        image=field["Image"].value,
        imageID=field["Image ID"].value,
        containerID=field["Container ID"].value,
        state=_state(field["State"]),
        lastState=_state(field["Last State"]),
        ready=field["Ready"].value == "True",
        restartCount=int(field["Restart Count"].value or 0),
    )


def _arguments(field: Field) -> list[str]:
    """An argument of several lines can't be told from several arguments."""
    return textwrap.dedent("\n".join(field.body)).splitlines()


def _ports(field: Field) -> list[Json]:
    ports = comma_list(field["Port"].value or field["Ports"].value)
    host_ports = comma_list(field["Host Port"].value or field["Host Ports"].value)
    found = []
    for port, host_port in zip(ports, host_ports, strict=True):
        number, protocol, name = re.findall(r"(\d+)/(\w+)(?: \((.*)\))?", port)[0]
        on_host = int(host_port.partition("/")[0]) or None
        found.append(
            present(name=name, containerPort=int(number), protocol=protocol, hostPort=on_host)
        )
    return found


def _probe(field: Field) -> Json | None:
    match = _PROBE.fullmatch("\n".join(field.lines()))
    if not match:
        return None
    delay, timeout, period, successes, failures = map(int, match.groups()[2:])
    return _probe_handler(match[1], match[2]) | present(
        initialDelaySeconds=delay or None,
        timeoutSeconds=timeout,
        periodSeconds=period,
        successThreshold=successes,
        failureThreshold=failures,
    )


def _probe_handler(kind: str, target: str) -> Json:
    if kind == "exec":
        return {"exec": {"command": target[1:-1].split(" ")}}
    scheme, host, port, rest = re.findall(r"(?:(\w+)://)?([^:]*):([\w-]+)(.*)", target)[0]
    port = number_or_name(port)
    if kind == "grpc":
        return {"grpc": {"port": port, "service": rest.strip()}}
    if kind == "tcp-socket":
        return {"tcpSocket": present(host=host, port=port)}
    return {"httpGet": present(host=host, path=rest, port=port, scheme=scheme.upper())}


def _env_source(line: str) -> Json:
    name, kind = line.split()[:2]
    prefix = re.search(r"with prefix '(.*)'", line)
    reference = present(name=name, optional=line.endswith("true") or None)
    key = "secretRef" if kind == "Secret" else "configMapRef"
    return {key: reference} | present(prefix=prefix and prefix[1])


def _variable(field: Field) -> Json:
    if match := _KEY_REFERENCE.fullmatch(field.value):
        key, kind, name, optional = match.groups()
        reference = present(name=name, key=key, optional=optional == "true" or None)
        source = {"secretKeyRef" if kind == "secret" else "configMapKeyRef": reference}
    elif match := re.search(r"\((v1):(\S+)\)$", field.value):
        source = {"fieldRef": {"apiVersion": match[1], "fieldPath": match[2]}}
    elif match := re.search(r"\(((?:limits|requests)\.\S+)\)$", field.value):
        source = {"resourceFieldRef": {"resource": match[1]}}
    else:
        return present(name=field.name, value="\n".join(field.lines()))
    return {"name": field.name, "valueFrom": source}


def _mount(line: str) -> Json:
    path, name, mode, part = re.findall(r'(.*) from (\S+) \((r[ow])(?:,path="(.*)")?\)', line)[0]
    return present(name=name, mountPath=path, readOnly=mode == "ro" or None, subPath=part)


def _state(field: Field) -> Json:
    if not field.value:
        return {}
    exit_code = field["Exit Code"].value
    details = present(
        reason=field["Reason"].value,
        message="\n".join(field["Message"].lines()),
        exitCode=int(exit_code) if exit_code else None,
        startedAt=timestamp(date(field["Started"].value)),
        finishedAt=timestamp(date(field["Finished"].value)),
    )
    return {field.value.lower(): details}
