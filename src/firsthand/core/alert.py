"""An alert, whatever sent it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from firsthand.core.redact import redact, redact_pairs
from firsthand.core.text import one_line
from firsthand.core.times import to_utc
from firsthand.core.value import Value

# The two kinds that no integration declares.
OTHER = "other"  # no check knows the symptom, so all that is seen is context
OVERVIEW = "overview"  # a target is examined with no alert

MAX_EXPRESSION = 10_000  # characters


def _clean_name(name: str) -> str:
    return one_line(redact(name), 255)


def _clean_pairs(pairs: dict[str, str]) -> dict[str, str]:
    return {one_line(key, 100): one_line(text, 1000) for key, text in redact_pairs(pairs).items()}


def _clean_expression(text: str | None) -> str | None:
    """A part of an expression would measure something else, so a long one is left out."""
    return redact(text) if text and len(text) <= MAX_EXPRESSION else None


_Name = Annotated[str, Field(min_length=1), AfterValidator(_clean_name)]
_Pairs = Annotated[dict[str, str], Field(max_length=128), AfterValidator(_clean_pairs)]
_Time = Annotated[datetime, AfterValidator(to_utc)]


class Alert(Value):
    """Redacted as it is made, so that no secret in it reaches a workflow's history."""

    name: _Name
    host: _Name | None = None
    status: Literal["firing", "resolved"] = "firing"
    labels: _Pairs = {}
    annotations: _Pairs = {}
    starts_at: _Time | None = None
    ends_at: _Time | None = None
    expression: Annotated[str | None, AfterValidator(_clean_expression)] = None  # its rule's PromQL

    def label(self, *names: str) -> str | None:
        """The value of the first of these labels that is set."""
        return next((self.labels[name] for name in names if self.labels.get(name)), None)
