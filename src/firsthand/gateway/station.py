"""What the gateway's routes work with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from temporalio.client import Client

from firsthand.config import Settings
from firsthand.gateway.access import Access
from firsthand.gateway.metrics import Metrics


class NotReady(Exception):
    """Temporal can't take it now. The sender should try again."""


@dataclass(frozen=True)
class Line:
    """A connection to Temporal."""

    client: Client
    task_queue: str
    actions_queue: str
    ui: str | None
    # Serves a task queue that a command of this home has left a run on, if actions are on.
    attend: Callable[[str], Awaitable[None]]


@dataclass
class Station:
    settings: Settings
    access: Access
    metrics: Metrics = field(default_factory=Metrics)
    connected: Line | None = None

    @property
    def line(self) -> Line:
        if not self.connected:
            raise NotReady("Temporal has not been reached yet")
        return self.connected

    @property
    def client(self) -> Client:
        return self.line.client
