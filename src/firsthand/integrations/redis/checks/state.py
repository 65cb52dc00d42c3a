"""Two readings of one server."""

from dataclasses import dataclass
from typing import Any

from firsthand.diagnosis.capture import Frame
from firsthand.diagnosis.case import Case, Fact


@dataclass
class State:
    case: Case
    first: Frame
    last: Frame

    def __getitem__(self, name: str) -> Any:
        return self.last.facts["info"].get(name, 0)

    def rise(self, name: str, part: str | None = None) -> float:
        before, after = (frame.facts["info"].get(name) for frame in (self.first, self.last))
        if part:
            before, after = (before or {}).get(part), (after or {}).get(part)
        return float((after or 0) - (before or 0))

    def cite(self, text: str, **more: Any) -> Fact:
        return self.case.cite("redis", text, **more)

    def refusing(self, code: str) -> list[Fact]:
        """That it answered with this error while it was watched, if it did."""
        count = self.rise(f"errorstat_{code}", "count")
        text = f"It answered {count:.0f} command(s) with {code} while it was watched."
        return [self.cite(text, counter="redis errors")] if count > 0 else []
