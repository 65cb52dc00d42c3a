"""What callers tell an engine, and what they get back. No tool or log format is known here."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from firsthand.engine.patterns import Pattern


class Cell(IntEnum):
    """How one column's cell is read. In numeric cells `-`, `?` and negatives are None."""

    WORD = 0
    NUMBER = 1  # a float; a decimal comma is a point
    INTEGER = 2
    BYTES = 3  # a NUMBER rounded to an int
    SPAN = 4  # words up to where the next column's label starts
    REST = 5  # words up to the end of the line
    CLOCK = 6  # a word that starts with a digit, with its AM or PM
    PARENS = 7  # from "(" to the line's last ")"


class Column(NamedTuple):
    name: str  # the row's key; "" checks the cell and drops it
    cell: Cell
    scale: float = 0  # bytes in a unit with no suffix; 0 for a column that is no size
    left: int = 0  # SPAN: where its label starts
    limit: int = 0  # SPAN: where the next label starts


class LogSyntax(NamedTuple):
    """Timestamp layouts, zone names and severity words.

    In a layout, a space stands for one or more and `^` for the start of the line.
    `%Y %m %b %d %H %M %S` are as in strptime, `%T` is "T" or a space, `%s` is epoch seconds and
    `%L` is glog's severity letter. `%f` (fraction), `%p` (AM or PM) and `%z` (zone) are optional.
    """

    layouts: tuple[str, ...]
    zones: tuple[tuple[str, int], ...]
    levels: tuple[tuple[str, int], ...]


class Clock(NamedTuple):
    """What a stamp that lacks a year or a zone is read against."""

    now: int
    year: int
    offset: int


Row = dict[str, Any]
Span = tuple[int, int]
Stamp = tuple[int, bool, int, int]  # UTC microseconds, names its zone, start, end
Line = tuple[bytes, Stamp | None, int]  # text, stamp, syslog severity or -1
Group = tuple[bytes, int, int, int, int, int, bytes]  # see Engine.group_log
Series = tuple[Sequence[float], Sequence[float]]  # times, values
Aligned = list[list[float | None]]


class Engine(Protocol):
    """The work that the C++ module and its Python twin both do. Blank lines are passed over."""

    def read_table(
        self, data: bytes, columns: Sequence[Column], blank: Row, /
    ) -> tuple[list[Row], list[bytes]]:
        """Each line that fits every column as a filled copy of `blank`, and the other lines."""

    def find_lines(self, data: bytes, pattern: Pattern, /) -> list[Span]:
        """Where the lines that hold a match start and end."""

    def read_log(
        self,
        data: bytes,
        syntax: LogSyntax,
        clock: Clock,
        window: Span | None,
        pattern: Pattern | None,
        /,
    ) -> list[Line]:
        """The lines inside the window that match. One with no stamp goes by the last above it."""

    def group_log(
        self, data: bytes, syntax: LogSyntax, clock: Clock, window: Span, /
    ) -> list[Group]:
        """Template, severity, lines before and inside the window, first, last and a sample."""

    def align(
        self, series: Sequence[Series], grid: Sequence[float], tolerance: float, /
    ) -> Aligned:
        """Each series' latest value at each grid time, unless older than `tolerance`."""

    def onsets(self, rows: Aligned, rise: float, /) -> list[Span]:
        """(grid index, row), earliest first, for rows that rose by `rise` and stayed there."""
