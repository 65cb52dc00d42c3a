"""What is seen of a web service. Recordings hold these, so new fields need defaults."""

from typing import Literal

from firsthand.core.value import Value
from firsthand.diagnosis.targets import Server

Phase = Literal["resolve", "connect", "handshake", "first byte"]


class Certificate(Value):
    names: tuple[str, ...]
    issuer: str
    starts: float
    ends: float


class Attempt(Value):
    """One request to a URL."""

    at: float
    phases: dict[Phase, float]  # seconds, of those that were begun
    address: str = ""
    status: int | None = None
    body: str = ""  # the start of an error's
    failure: str | None = None  # a word, such as "refused"; it ended the last phase
    message: str = ""
    certificate: Certificate | None = None

    @property
    def seconds(self) -> float:
        return sum(self.phases.values())


class Probe(Value):
    url: str
    slow_seconds: float
    attempts: tuple[Attempt, ...]


class Route(Value):
    name: str
    bad: int
    total: int


class Episode(Value):
    """An unbroken run of failed or slow requests."""

    since: float
    last: float
    recent: float  # when its latest requests began
    well_since: float | None = None  # all requests succeeded from then until it began
    from_the_start: bool  # of what was read
    bad: int
    total: int
    statuses: dict[int, int]  # of its latest bad requests. A success among them was slow
    routes: tuple[Route, ...]
    seconds: float | None = None  # the median of those
    usual_seconds: float | None = None
    upstreams: dict[str, int] = {}  # of those; "-" is none
    flags: dict[str, int] = {}  # HAProxy's termination states


class Traffic(Value):
    source: str
    requests: int
    start: float
    last: float
    episode: Episode | None = None  # one that goes on
    ended: Episode | None = None
    is_timed: bool = True  # its lines say how long each request took
    unproved: bool = False  # after a fix: the routes that failed have had no request


class ProxyError(Value):
    kind: str
    text: str
    upstream: str | None
    count: int
    last: float


class Upstream(Value):
    """One server behind the proxy."""

    url: str
    group: str
    name: str = ""  # HAProxy's
    serves: bool = True  # the routes that are affected
    waiting: float = 0  # requests that the proxy has had no answer to for long
    longest: float = 0
    state: str = ""  # HAProxy's, such as "DOWN (L4CON)"
    queued: int = 0
    limit: int | None = None


class Proxy(Value):
    listening: bool
    product: Literal["nginx", "HAProxy"] | None = None
    pid: int | None = None
    suspended: bool = False
    config: str = ""
    config_changed: float | None = None  # since it was started
    loaded: float | None = None  # when its workers began
    upstreams: tuple[Upstream, ...] = ()
    names: dict[str, str] = {}  # HAProxy's BACKEND/SERVER, with its URL
    timeout: str = ""  # the directive that limits the wait for an answer
    fixed_answer: str = ""  # the directive by which it answers an affected route itself
    full: str = ""  # HAProxy's frontend, if that is at its maxconn
    traffic: Traffic | None = None
    errors: tuple[ProxyError, ...] = ()
    error_log: str = ""


class Dependency(Server):
    ips: tuple[str, ...] = ()
    is_local: bool = False  # on the machine that is being read
    declared: bool = False


class Dependencies(Value):
    known: tuple[Dependency, ...] = ()
    front: str | None = None  # the address of the service that the walk began at
