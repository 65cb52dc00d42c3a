"""The tables of firsthand.toml that installed extensions declare."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter


def declared_tables() -> dict[str, Any]:
    """Each table's type, by its name."""
    return {}


@cache
def adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
