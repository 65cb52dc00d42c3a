"""What the collector hands to the checks: each figure before the onset, and since."""

from typing import Literal, NamedTuple

from firsthand.core.value import Value
from firsthand.diagnosis.targets import Neighbour
from firsthand.integrations.telemetry.metrics import Metric

UNANSWERED = ""  # in place of an operation's name, for calls that the callee has no span of


class Shift(NamedTuple):
    """`noise` is how far the two would usually be apart, had nothing changed."""

    before: float
    now: float
    noise: float

    @property
    def added(self) -> float:
        return self.now - self.before

    @property
    def surprise(self) -> float:
        """In multiples of the noise."""
        return self.added / self.noise if self.noise else 0

    @property
    def times(self) -> float:
        return self.now / self.before if self.before else float("inf")


STILL = Shift(0, 0, 0)


class Key(NamedTuple):
    """A service's operation, such as a route."""

    service: str
    name: str


class Call(Value):
    """From one operation to another. Times are means, in ms."""

    to: Key
    count: Shift  # for each of the caller's requests
    wait: Shift  # for each of those, with the time of parallel calls shared between them
    inside: Shift  # for each call, as the callee times it
    gap: Shift  # for each call, what only the caller times: the network, and any queue
    passed: Shift  # the share of the caller's requests that fail, as the callee did
    lost: Shift  # the share that fail with this call, though the callee reports no failure
    error: str | None = None  # what the caller says of those


class Step(Value):
    """A call, an inner span or a log pattern whose share of an operation's requests has changed."""

    kind: Literal["span", "call", "log", "ending"]  # "ending" is a call that none follows
    what: str
    share: Shift
    requests: int  # since the onset, of which that is a share
    to: Key | None = None


class Operation(Value):
    """Times are means, in ms."""

    key: Key
    requests: int  # since the onset
    roots: int  # of those, the ones that begin a trace
    total: Shift
    own: Shift  # without the time that it waits for calls
    failed: Shift  # a share of its requests
    began: Shift  # the share that fail with no failed call
    error: str | None = None  # the commonest message of those
    calls: list[Call] = []
    steps: list[Step] = []


class Variant(Value):
    """A service's requests since the onset that went to one instance, or one version."""

    label: str
    name: str
    requests: int
    ms: float  # the mean of its own time and the gap before it
    failed: int  # with no failed call
    first_seen: float | None = None  # if that was after the service's first request


class Pattern(Value):
    """Log lines that are alike, and are new or have stopped."""

    example: str
    before: int
    now: int
    severe: bool


class Deploy(Value):
    time: float
    version: str | None


class Service(Value):
    operations: list[Operation] = []
    rate: Shift | None = None  # requests a second, by its traces
    variants: list[Variant] = []
    patterns: list[Pattern] = []
    metrics: dict[Metric, Shift] = {}
    since: dict[Metric, float] = {}  # when each of those departed
    swings: dict[Metric, float] = {}  # the most that each rose in the reference
    is_new: bool = False  # its metrics show requests now, and hardly any before
    calls: list[str] = []  # from all sources
    deploys: list[Deploy] = []
    system: str | None = None  # if it is only known from its callers: its product, or ""
    places: dict[str, Neighbour] = {}  # where the walk may go on, by the type of target


class Comparison(Value):
    """Recordings hold it, so new fields need defaults. Times are Unix seconds."""

    start: float
    onset: float
    end: float
    services: dict[str, Service] = {}
