"""The addresses that a pod is configured with, and the Services that they mean."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from firsthand.integrations.kubernetes.objects import Obj, Ref, dig
from firsthand.integrations.kubernetes.pods import containers, uses

HOST = r"[a-z][a-z0-9-]{0,62}(?:\.[a-z0-9-]{1,63}){0,6}"

_URL = re.compile(rf"\b([a-z]+)://(?:[^/@\s]{{0,200}}@)?({HOST})(?::(\d{{2,5}}))?(?![\w.$-])")
_HOST_AND_PORT = re.compile(rf"(?<![\w./@:$-])({HOST}):(\d{{2,5}})(?![\w.:-])")
_NAMES_A_HOST = re.compile(r"(?i)_?(?:HOST(?:NAME)?|ADDR(?:ESS)?|SERVER|ENDPOINT)$")
_USUAL_PORTS = {"http": 80, "https": 443, "redis": 6379, "postgres": 5432, "mysql": 3306}
_USUAL_PORTS |= {"postgresql": 5432, "amqp": 5672, "mongodb": 27017}
_IN_CLUSTER = re.compile(r"(?:(?:[^.]+\.)?([^.]+)\.([^.]+)\.svc(?:\..*)?)|([^.]+)(?:\.([^.]+))?")


class Address(NamedTuple):
    host: str
    port: int | None
    holder: Ref  # the pod or ConfigMap that says it
    name: str  # of the variable or key
    field: str  # its path in the pod's spec

    def service(self, namespace: str) -> Ref | None:
        """None for a name outside the cluster. `a.b` may be either."""
        if not (found := _IN_CLUSTER.fullmatch(self.host)):
            return None
        return Ref("Service", found[2] or found[4] or namespace, found[1] or found[3])

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


def addresses(pod: Obj, get: Callable[[Ref], Obj | None]) -> list[Address]:
    found: list[Address] = []
    for container in containers(pod):
        place = f"containers[{container['name']}]"
        values = {v["name"]: v.get("value") or "" for v in dig(container, "env", ())}
        for name, host, port in _in_settings(values):
            found.append(Address(host, port, pod.ref, name, f"{place}.env[{name}]"))
        for part in ("command", "args"):
            for host, port in _in_text(" ".join(dig(container, part, ()))):
                found.append(Address(host, port, pod.ref, f"its {part}", f"{place}.{part}"))
    for use in uses(pod):
        if use.ref.kind == "ConfigMap" and (held := get(use.ref)):
            for name, host, port in _in_settings(held.get("data", {})):
                if use.key in (None, name):
                    found.append(Address(host, port, use.ref, name, use.field))
    return [address for address in dict.fromkeys(found) if address.host != "localhost"]


def _in_settings(values: dict[str, str]) -> Iterator[tuple[str, str, int | None]]:
    for name, value in values.items():
        yield from ((name, host, port) for host, port in _in_text(value))
        if (ending := _NAMES_A_HOST.search(name)) and re.fullmatch(HOST, value):
            stem = name[: ending.start()]
            port = values.get(f"{stem}_PORT") or values.get(f"{stem}PORT" * bool(stem), "")
            yield name, value, int(port) if port.isdecimal() else None


def _in_text(text: str) -> Iterator[tuple[str, int | None]]:
    for scheme, host, port in _URL.findall(text):
        yield host, int(port) if port else _USUAL_PORTS.get(scheme)
    yield from ((host, int(port)) for host, port in _HOST_AND_PORT.findall(text))
