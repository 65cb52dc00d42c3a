"""Which host an alert is about, whether it may be reached, and how."""

import ipaddress
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from firsthand.core.alert import Alert
from firsthand.core.value import Setting, Value
from firsthand.parsers.alerts import host_in, host_of

HOST_QUEUE = "firsthand-host-{host}"
NO_HOST = "the alert names no host"

Via = Literal["ssh", "worker", "local"]

# It goes into ssh's argument list, and from there into a user's ProxyCommand.
_HOST = re.compile(r"[a-z0-9_:][a-z0-9_.:-]{0,252}")


class FleetRule(Setting):
    hosts: tuple[str, ...] = ()
    name: str = "*"
    labels: dict[str, str] = {}
    label: str | None = Field(default=None, min_length=1)
    via: Via = "ssh"
    task_queue: str = Field(default=HOST_QUEUE, min_length=1)

    @field_validator("hosts", mode="before")
    @classmethod
    def _one_or_many(cls, hosts: object) -> object:
        return (hosts,) if isinstance(hosts, str) else hosts

    @field_validator("hosts")
    @classmethod
    def _are_patterns(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in hosts:
            if "/" in pattern:
                ipaddress.ip_network(pattern, strict=False)
            elif not _HOST.fullmatch(re.sub(r"[*?]", "0", plain(pattern))):
                raise ValueError(f"write {pattern!r} like web-*.example.com or 10.0.3.0/24")
            elif re.fullmatch(r"[^:]+:\d+", pattern):
                raise ValueError(f"leave the port out of {pattern!r}")
        return hosts

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.hosts and not self.label:
            raise ValueError('give `hosts`, such as ["web-*"], or `label`')
        return self

    def covers(self, alert: Alert) -> bool:
        return fnmatchcase(alert.name, self.name) and all(
            key in alert.labels and fnmatchcase(alert.labels[key], pattern)
            for key, pattern in self.labels.items()
        )

    def allows(self, host: str) -> bool:
        host = plain(host)
        return bool(_HOST.fullmatch(host)) and any(_fits(host, plain(p)) for p in self.hosts)


class Route(Value):
    host: str | None = None
    via: Via = "local"
    task_queue: str | None = None  # of the host's own worker
    refusal: str | None = None


def plain(host: str) -> str:
    return host.strip().lower().rstrip(".")


def route(
    alert: Alert, rules: Sequence[FleetRule], listed_only: bool = False, host: str | None = None
) -> Route:
    """The way to `host`, or else to the alert's own.

    Unless `listed_only`, a host that no rule allows may still be the worker's own machine.
    """
    covering = [rule for rule in rules if rule.covers(alert)]
    host = host or _named_host(alert, covering)
    if not host:
        return Route(refusal=NO_HOST)
    found = route_to(host, covering)
    if found or not (rules and listed_only):
        return found or Route(host=host)
    return Route(host=host, refusal=f"no [[fleet]] rule allows {host} for this alert")


def route_to(host: str, rules: Sequence[FleetRule]) -> Route | None:
    rule = next((rule for rule in rules if rule.allows(host)), None)
    if not rule:
        return None
    queue = rule.task_queue.replace("{host}", plain(host)) if rule.via == "worker" else None
    return Route(host=host, via=rule.via, task_queue=queue)


def over_ssh(host: str | None, rules: Sequence[FleetRule]) -> bool:
    """What each activity asks of its own config, whatever its input says."""
    return bool(host) and any(rule.via == "ssh" and rule.allows(host or "") for rule in rules)


def _named_host(alert: Alert, rules: Sequence[FleetRule]) -> str | None:
    named = next((v for rule in rules if rule.label and (v := alert.label(rule.label))), None)
    stated = alert.host not in (None, host_in(alert.labels))  # as by --host
    return alert.host if stated or not named else (host_of(named) or "")[:255]


def _fits(host: str, pattern: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        address = None
    if "/" in pattern:
        return address is not None and address in ipaddress.ip_network(pattern, strict=False)
    if re.fullmatch(r"\d[\d.*?]*", pattern):
        return address is not None and fnmatchcase(host, pattern)
    if pattern == "*" or (pattern.startswith("*.") and "*" not in pattern[1:]):
        return fnmatchcase(host, pattern)
    # A wildcard stays inside its part of the name, or web-* would allow web-1.anyone.example.
    parts, wanted = host.split("."), pattern.split(".")
    return len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted))
