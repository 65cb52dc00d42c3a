"""What a run has seen, where it came from, and for how long it counts."""

import json
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field
from pydantic_core import to_jsonable_python

from firsthand.actions.interface import Facts
from firsthand.actions.request import digest
from firsthand.core.redact import MASK, names_secret, redact
from firsthand.core.times import short
from firsthand.core.value import Setting, Value

Kind = Literal["environment", "derived", "model"]
Origin = Literal["tool", "action", "user", "model"]

MAX_RESULT = 32_000  # bytes of JSON
_MAX_DEPTH = 20


class Call(Value):
    tool: str
    args: Facts = {}

    @classmethod
    def of(cls, tool: str, /, **args: Any) -> Self:
        return cls(tool=tool, args=to_jsonable_python(args))

    @property
    def signature(self) -> str:
        return digest(self.tool, self.args)

    def __str__(self) -> str:
        return f"{self.tool}({', '.join(f'{k}={compact(v)}' for k, v in self.args.items())})"


class AgentEvidence(Value):
    id: str
    kind: Kind
    origin: Origin
    call: Call  # its source, and the arguments for which it holds
    data: Any
    version: str  # the source's own, or else a digest of the data
    step: int
    at: datetime
    expires_at: datetime | None = None
    via: str | None = None  # the fallback that answered
    signature: str  # of the call
    content: str  # a digest of the data
    basis: dict[str, str] = {}  # signature to content, of the evidence that it was made from
    repeats: int = 0  # how often the call has given this same result before
    polls: int = 0  # how many results in a row have said "not yet"
    before_action: bool = False
    void: str | None = None  # why it no longer counts

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def objection(self, now: datetime) -> str | None:
        """Why it can't satisfy a condition now."""
        if self.kind == "model":
            return "it is a model's statement"
        if self.void or self.before_action:
            return self.void or "it was read before an action changed things"
        if self.expires_at and self.has_expired(now):
            return f"it expired at {short(self.expires_at)}"
        return None


class AgentClaim(Setting):
    text: str = Field(min_length=1, description="One short sentence.")
    cites: tuple[str, ...] = Field(description="The ids of the evidence that shows it.")
    answers: tuple[str, ...] = Field(default=(), description="Ids of requirements that it meets.")


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def storable(value: Any, *, by_name: bool = True) -> Any:
    """Redacted JSON that a history can hold. `by_name` also masks what a key calls a secret."""

    def clean(item: Any, depth: int, secret: bool) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
        if isinstance(item, dict):
            return {
                redact(key): clean(
                    inner, depth + 1, secret or (by_name and names_secret(key, inner))
                )
                for key, inner in item.items()
            }
        if isinstance(item, list):
            return [clean(inner, depth + 1, secret) for inner in item]
        return (MASK if secret else redact(item)) if isinstance(item, str) else item

    def small(item: Any) -> Any:
        if len(compact(item).encode()) > MAX_RESULT:
            raise ValueError(f"it is over {MAX_RESULT:,} bytes of JSON")
        return item

    # Before, to refuse quickly, and after, since a mask may be longer than its secret.
    return small(clean(small(to_jsonable_python(value, inf_nan_mode="null")), 0, False))
