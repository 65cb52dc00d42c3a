"""The terminal's view. Outside text is passed as `Text`, so that it is never read as markup."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from firsthand.core.text import one_line
from firsthand.core.times import short

if TYPE_CHECKING:
    from firsthand.diagnosis.capture import Capture


def console() -> Console:
    """Into a pipe, lines are left whole for grep."""
    found = Console(highlight=False)
    return found if found.is_terminal else Console(highlight=False, width=2000)


def warn(message: str) -> None:
    Console(stderr=True).print(Text(one_line(message), "yellow"), soft_wrap=True)


def show(grid: Table) -> None:
    out = console()
    for line in out.render_lines(grid, pad=False):
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        out.print(text, soft_wrap=True)


def table(rows: Sequence[dict[str, Any]]) -> None:
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    cells = [[_cell(row[name]) for name in names] for row in rows]
    widths = [min(70, max(map(len, column))) for column in zip(names, *cells, strict=True)]
    for line in (names, *cells):
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}".rstrip("0").rstrip(".")
    return "-" if value is None else one_line(str(value), 1000)


def capture(found: "Capture") -> None:
    print(found.missing or found.coverage)
    for at, name, text in found.parts():
        print(f"--- {short(at)} {name}")
        print("\n".join(one_line(line, 2000) for line in text.splitlines()))
