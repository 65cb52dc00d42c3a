"""What a diagnosis walks over: targets, the probes that read them, and their neighbours."""

import hashlib
import json
from typing import Any, Self

from pydantic import Field

from firsthand.core.errors import InputError, checked
from firsthand.core.value import Value

HOST = "host"
NEIGHBOUR_WORKFLOW = "firsthand.neighbour"
PRESENCE = "processes.present"  # the collector that says which processes in focus still run


class Target(Value):
    """A thing that can be at fault, such as `Target(type="host", id="web-1")`.

    Attributes:
        type: Its type, which an integration declares.
        id: Its name among those of its type. None where config is needed to know it.
    """

    type: str = Field(pattern=r"^[a-z][a-z0-9_-]{0,39}$")
    id: str | None = Field(default=None, min_length=1, max_length=1000)

    @classmethod
    def read(cls, text: str) -> Self:
        """From TYPE:ID, as people type it."""
        kind, _, name = text.partition(":")
        if not name.strip():
            raise InputError("Write a target as TYPE:ID, such as host:web-1.")
        return checked(cls, type=kind.strip().lower(), id=name.strip())

    def __str__(self) -> str:
        return f"{self.type} {self.id}" if self.id else self.type


class Probe(Value):
    """One read-only collection. Equal probes run once."""

    collector: str
    target: Target | None = None
    args: dict[str, Any] = {}

    @property
    def name(self) -> str:
        """That of its capture, which is also a file's name in a recording."""
        return f"{self.collector}~{_digest(self.args)}" if self.args else self.collector


def collector_of(name: str) -> str:
    """The collector in a probe's name."""
    return name.partition("~")[0]


class Neighbour(Value):
    """Another target, whose fault would explain a hypothesis about this one."""

    target: Target
    kind: str  # the symptom to look for there
    labels: dict[str, str] = {}  # where to look, as an alert's labels would say
    host: str | None = None  # the machine that its collectors read
    cites: tuple[str, ...] = ()  # the evidence that this target depends on that one

    @property
    def key(self) -> str:
        """The same for two that would be examined in the same way. It can name a folder."""
        return f"{self.target.type}-{_digest([self.target.id, self.kind, self.labels])}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
