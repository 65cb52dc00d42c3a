from dataclasses import dataclass
from typing import Literal

from firsthand.engine.plan import Row


@dataclass(frozen=True)
class Parsed:
    """`lenient` means that columns were unknown or lines were left out; `notes` say which."""

    mode: Literal["exact", "lenient"]
    rows: list[Row]
    notes: tuple[str, ...] = ()
