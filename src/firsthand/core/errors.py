from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel, ValidationError
    from pydantic_core import ErrorDetails

M = TypeVar("M", bound="BaseModel")


class InputError(ValueError):
    """Bad input or set-up. The message names the cause and the fix; nothing was started."""


def describe(
    error: "ValidationError", reword: "Callable[[ErrorDetails], str | None]" = lambda item: None
) -> str:
    """Pydantic's findings on one line, without the values, which may be secret."""
    findings = []
    for item in error.errors()[:5]:
        place = ".".join(str(part) for part in item["loc"])
        unknown = item["type"] == "extra_forbidden"
        reason = "unknown key" if unknown else item["msg"].removeprefix("Value error, ")
        reason = reword(item) or reason
        findings.append(f"{place}: {reason.rstrip('.')}" if place else reason.rstrip("."))
    return "; ".join(findings)


def checked(model: type[M], /, **fields: Any) -> M:
    """A value from what a person gave."""
    from pydantic import ValidationError  # here, so that --help doesn't wait for it

    try:
        return model(**fields)
    except ValidationError as error:
        raise InputError(f"{describe(error)}.") from None


def unknown_keys(keys: Iterable[str]) -> "ValidationError":
    """For a validator to raise, where a model's keys are not its fields."""
    from pydantic import ValidationError

    return ValidationError.from_exception_data(
        "Settings", [{"type": "extra_forbidden", "loc": (key,), "input": None} for key in keys]
    )
