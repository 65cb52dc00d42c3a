"""What is seen of a server. Recordings hold these, so new fields need defaults."""

from typing import Literal

from firsthand.core.value import Value


class LoggedError(Value):
    """Errors of one shape, in the time that counts as now."""

    source: str
    text: str  # the latest
    count: int
    first: float
    last: float
    is_warning: bool = False
    is_old: bool = False  # it was logged as often before, while all was well


class Peer(Value):
    """A process's connections to one address."""

    address: str
    connections: int
    waiting: float  # how many awaited an answer, on average
    longest: float  # seconds
    ports: tuple[int, ...] = ()


class Client(Value):
    """One process's connections to the server, or those of one other machine."""

    name: str
    pid: int | None
    connections: int


class Disk(Value):
    path: str  # what the server uses there
    free_bytes: int
    used_bytes: int
    free_inodes: int | None


class ServerProcess(Value):
    """What listens at an address, with its workers, watched for a moment."""

    address: str
    listening: bool
    pid: int | None = None
    command: str = ""
    started: float | None = None
    workers: int = 0
    suspended: bool = False
    queue: tuple[int, ...] = ()  # connections that wait to be accepted, at each look
    accepted: int = 0
    held: float = 0  # requests that it had not answered, on average
    longest: float = 0  # seconds
    cores: float = 0
    cores_wanted: float = 0  # more than it got
    host_cores: float = 0  # that all processes used
    cpus: int = 1
    descriptors: int = 0  # of the worker that is nearest to its limit
    descriptor_limit: int | None = None
    peers: tuple[Peer, ...] = ()
    clients: tuple[Client, ...] = ()
    twins: dict[str, int] = {}  # the host's Unix sockets, each with a port of the same server
    disk: Disk | None = None  # the fullest that it uses
    logs: tuple[str, ...] = ()
    errors: tuple[LoggedError, ...] = ()


class NoAnswer(Value):
    """Why a database could not be asked."""

    kind: Literal["unresolved", "refused", "silent", "full", "starting", "denied", "other"]
    message: str


class Session(Value):
    """One client's connection to a database. Its query has no literals."""

    id: int
    user: str = ""
    database: str = ""
    application: str = ""
    address: str = ""
    port: int | None = None
    seconds: float | None = None  # since it connected
    active: bool = False
    state: str = ""
    wait: str = ""
    query: str = ""
    query_seconds: float = 0
    query_start: str | None = None  # what pins its query, for a fix
    transaction_seconds: float | None = None
    transaction_start: str | None = None
    locked_out: bool = False
    blockers: tuple[int, ...] = ()
    table: str = ""  # that it waits for

    @property
    def owner(self) -> str:
        """Who it is, as far as the server knows."""
        parts = [self.application, self.user and f"user {self.user}"]
        return ", ".join(filter(None, [*parts, self.address and f"from {self.address}"]))
