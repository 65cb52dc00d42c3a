"""Limits on what a run may spend, checked before the spend."""

from dataclasses import dataclass, fields, replace

from pydantic import Field

from firsthand.core.value import Setting


@dataclass(frozen=True)
class Spend:
    steps: int = 0
    retries: int = 0
    wall_time: float = 0
    tokens: int = 0
    tool_cost: float = 0
    same_state: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        names = (field.name for field in fields(self))
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in names})


class Budget(Setting):
    max_steps: int = Field(default=40, ge=0)
    max_retries: int = Field(default=2, ge=0)
    max_wall_time: float = Field(default=900, gt=0, le=86400 * 365)  # seconds
    max_tokens: int = Field(default=30_000, ge=0)
    max_tool_cost: float = Field(default=24, ge=0)
    max_same_state: int = Field(default=3, ge=0)

    def exceeded_by(self, spend: Spend) -> str | None:
        """The name of the first limit that `spend` would pass."""
        for field in fields(spend):
            if getattr(spend, field.name) > getattr(self, f"max_{field.name}"):
                return f"max_{field.name}"
        return None
