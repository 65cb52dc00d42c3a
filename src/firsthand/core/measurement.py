"""A typed value in a piece of evidence, against which a claim can be checked."""

import math
from collections.abc import Mapping
from typing import Self

from pydantic import model_validator

from firsthand.core.text import one_line, size
from firsthand.core.value import Value


class Measurement(Value):
    """One thing that evidence says about one subject: a number, or a relation to another subject.

    Args:
        subject: What it is about, as a reader would name it.
        name: What was measured, or the relation as a verb.
        number: The measured value. Give this or `other`.
        unit: The number's unit, such as "%", "B", "B/s" or "s". A count has none.
        other: The subject at the other end of the relation.

    Example:
        Measurement(subject="pid 42", name="CPU use", number=99, unit="%")
        Measurement(subject="pid 42", name="blocks", other="pid 17")
    """

    subject: str
    name: str
    number: float | None = None
    unit: str = ""
    other: str | None = None

    @model_validator(mode="after")
    def _has_one_value(self) -> Self:
        if (self.number is None) == (self.other is None):
            raise ValueError("give a measurement either `number` or `other`")
        if not math.isfinite(self.number or 0):
            raise ValueError("a measurement's number must be finite")
        return self

    @property
    def value(self) -> str:
        """The number with its unit, or the other subject, as a report shows it."""
        if self.number is None:
            return self.other or ""
        if self.unit in ("B", "B/s"):
            return size(self.number) + self.unit[1:]
        places = 3 if abs(self.number) >= 0.1 else 9
        number = f"{self.number:.{places}f}".rstrip("0").rstrip(".")
        return f"{number}%" if self.unit == "%" else f"{number} {self.unit}".strip()

    def __str__(self) -> str:
        if self.number is None:
            return f"{self.subject} {self.name} {self.value}."
        return f"{self.subject}, {self.name}: {self.value}."


def measurements(
    subject: str, numbers: Mapping[str, float | None], unit: str = ""
) -> list[Measurement]:
    """Several of one subject, by name. A number that is not known is left out."""
    return [
        Measurement(subject=one_line(subject), name=name, number=number, unit=unit)
        for name, number in numbers.items()
        if number is not None and math.isfinite(number)
    ]


def percentages(subject: str, shares: Mapping[str, float]) -> list[Measurement]:
    """From shares of 1, rounded as a sentence shows them."""
    return measurements(subject, {name: round(one * 100, 0) for name, one in shares.items()}, "%")


def relations(subject: str, others: Mapping[str, str | None]) -> list[Measurement]:
    """From each verb to what is at its other end."""
    return [
        Measurement(subject=one_line(subject), name=verb, other=one_line(other))
        for verb, other in others.items()
        if other
    ]
