"""A typed value in a piece of evidence, against which a claim can be checked."""

from firsthand.core.value import Value


class Measurement(Value):
    """One thing that evidence says about one subject: a number, or a relation to another subject.

    Example:
        Measurement(subject="pid 42", name="CPU use", number=99, unit="%")
        Measurement(subject="pid 42", name="blocks", other="pid 17")
    """

    subject: str
    name: str
    number: float | None = None
    unit: str = ""
    other: str | None = None
