"""What an action declares. The workflow does the rest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from firsthand.core.stops import Effect
from firsthand.core.value import Setting, Value
from firsthand.core.verdict import Verdict

Facts = dict[str, Any]  # JSON values


class Params(Setting):
    """An action's typed parameters. `action` is the name that it runs under."""

    action: ClassVar[str]


P = TypeVar("P", bound=Params)


class Failure(StrEnum):
    """The class of an error, which alone decides what follows."""

    BAD_PARAMETER = "bad parameter"
    AUTH = "auth"
    REFUSED = "refused"
    RATE_LIMIT = "rate limit"
    TRANSIENT = "transient"  # it certainly was not carried out, and may be tried again
    TIMEOUT = "time-out"  # it may have been carried out
    UNREADABLE = "unreadable reply"

    @property
    def is_final(self) -> bool:
        return self in (Failure.BAD_PARAMETER, Failure.AUTH, Failure.REFUSED)

    @property
    def may_have_acted(self) -> bool:
        return self in (Failure.TIMEOUT, Failure.UNREADABLE)


class ActionError(Exception):
    """A classed error. From `execute`, any other exception leaves the effect unknown."""

    def __init__(
        self, failure: Failure, message: str, *, request_id: str | None = None, resend: bool = True
    ) -> None:
        super().__init__(message)
        self.failure = failure
        self.request_id = request_id
        self.resend = resend  # false if the target says that sending again changes nothing


class Unreached(ActionError):
    """The way to the target is down, which no other worker would mend."""


class Observation(Value):
    facts: Facts = {}
    version: str | None = None
    # What the parameters point at. If it changes before the send, the action is refused.
    identity: str | None = None


class RuleDecision(Value):
    decision: Literal["allow", "ask", "deny"]
    reason: str = ""

    @classmethod
    def allow(cls) -> Self:
        return cls(decision="allow")

    @classmethod
    def ask(cls, reason: str) -> Self:
        return cls(decision="ask", reason=reason)

    @classmethod
    def deny(cls, reason: str) -> Self:
        return cls(decision="deny", reason=reason)


class Receipt(Value):
    """The target's record of a key. It proves nothing until `verify` has read it back."""

    ref: str
    request_id: str | None = None
    version: str | None = None
    differs: str | None = None  # from `lookup`: the other parameters that the key was used with


class Check(Value):
    """What a fresh read showed."""

    verdict: Verdict
    reason: str
    effect: Effect
    facts: Facts = {}
    version: str | None = None
    request_id: str | None = None
    queued: bool = False

    @classmethod
    def passed(cls, reason: str, **facts: Any) -> Self:
        return cls(verdict=Verdict.PASS, reason=reason, effect="applied", facts=facts)

    @classmethod
    def failed(cls, reason: str, effect: Literal["none", "applied"], **facts: Any) -> Self:
        return cls(verdict=Verdict.FAIL, reason=reason, effect=effect, facts=facts)

    @classmethod
    def unknown(cls, reason: str, **facts: Any) -> Self:
        return cls(verdict=Verdict.UNKNOWN, reason=reason, effect="unknown", facts=facts)

    @classmethod
    def pending(cls, reason: str, **facts: Any) -> Self:
        """The target has taken it on, and `observe` counts it, so the next action may start."""
        return cls.unknown(reason, **facts).model_copy(update={"queued": True})


class Traits(Value):
    """What may be assumed of an action's target. The defaults assume nothing."""

    dedupe_seconds: float = 0  # for how long it does nothing more for a key that it has seen
    fenced: bool = False  # it turns away a send past its deadline, atomically with the commit
    seconds: float = 60  # the longest that one call takes
    poll_seconds: float = 0  # the least time between a send or a question and the next question
    host: str | None = None  # set for an action on a host, which counts against the caps
    live: bool = False  # it moves real money, which needs a server with authentication


@dataclass(frozen=True)
class Operation(Generic[P]):
    """One business operation, however often it is submitted."""

    id: str  # the idempotency key: 32 letters and digits
    key: str
    request: str  # a digest of action, parameters and key
    params: P
    requester: str
    seen: Observation = field(default_factory=Observation)  # what the rules last saw
    deadline: float = 0  # for `execute`: the epoch second after which it must not send


class Action(ABC, Generic[P]):
    """A side effect that happens once. Methods may block: each call gets a thread."""

    params: type[P]

    def target(self, params: P) -> str:
        """The account, ledger or host that this worker would act on."""
        return self.params.action

    def traits(self, params: P) -> Traits:
        return Traits()

    def canonical(self, params: P) -> P:
        """The same parameters under their one true name, if a resource has several."""
        return params

    def describe(self, params: P) -> str:
        """What will happen, as an approver reads it."""
        given = " ".join(f"{name}={value}" for name, value in params)
        return f"{self.params.action} {given}"

    @abstractmethod
    def resource(self, params: P) -> str:
        """What it changes. Actions on one resource run one at a time."""

    def observe(self, op: Operation[P]) -> Observation:
        return Observation()

    def rules(self, op: Operation[P]) -> RuleDecision:
        """Decides from `op.seen` alone."""
        return RuleDecision.ask(f"{self.params.action} always needs approval.")

    @abstractmethod
    def lookup(self, op: Operation[P]) -> Receipt | None:
        """Asks the target for `op.id`. None means that it answered, and has no such record."""

    @abstractmethod
    def execute(self, op: Operation[P]) -> Receipt:
        """Sends it, with `op.id` where `lookup` will find it."""

    @abstractmethod
    def verify(self, op: Operation[P], receipt: Receipt) -> Check:
        """Reads the result back from the target."""

    def abandon(self, op: Operation[P]) -> None:
        """A person has attested that nothing happened. Clears what would block another try."""
        return
