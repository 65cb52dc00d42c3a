"""What callers tell an engine, and what they get back. No tool or log format is known here."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from firsthand.engine.nfa import Pattern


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
Data = bytes | memoryview
Doubles = Sequence[float]  # a buffer of doubles, such as array("d"). NaN is no value
Series = tuple[Doubles, Doubles]  # times, values


def blank_row(values: Row) -> Row:
    """A dict whose copies share its keys, as objects' dicts do, and so take half the room."""
    kind = type("Holder", (), {})
    for _ in range(30):  # CPython keeps spare room in a class's first 30 objects
        holder = kind()
        for name, value in values.items():
            setattr(holder, name, value)
    row: Row = vars(holder)
    return row


class Filter(Protocol):
    def feed(self, data: Data, /) -> list[Line]:
        """`Engine.read_log` for a log's next whole lines. For one thread at a time."""


class Engine(Protocol):
    """What the C++ module and the pure-Python engine both do. Blank lines are skipped."""

    def read_table(
        self, data: Data, columns: Sequence[Column], blank: Row, /
    ) -> tuple[list[Row], list[bytes]]:
        """Each line that fits every column as a filled copy of `blank`, and the other lines."""

    def find_lines(self, data: Data, pattern: Pattern, /) -> list[Span]:
        """Where the lines that hold a match start and end."""

    def is_plain(self, data: Data, /) -> bool:
        """That it has no mark, NUL, CR, escape, no-break space or line of JSON."""

    def last_stamp(self, data: Data, syntax: LogSyntax, clock: Clock, /) -> Stamp | None:
        """Of the last line that has one."""

    def LogFilter(
        self, syntax: LogSyntax, clock: Clock, window: Span | None, pattern: Pattern | None, /
    ) -> Filter: ...

    def read_log(
        self,
        data: Data,
        syntax: LogSyntax,
        clock: Clock,
        window: Span | None,
        pattern: Pattern | None,
        /,
    ) -> list[Line]:
        """The lines inside the window that match. One with no stamp goes by the last above it."""

    def group_log(
        self, data: Data, syntax: LogSyntax, clock: Clock, window: Span, /
    ) -> list[Group]:
        """Template, severity, lines before and inside the window, first, last and a sample."""

    def align(self, series: Sequence[Series], grid: Doubles, tolerance: float, /) -> Doubles:
        """Row after row, each series' latest value at each grid time, if within `tolerance`."""

    def onsets(self, rows: Doubles, width: int, rise: float, /) -> list[Span]:
        """(grid index, row), earliest first, for rows that rose by `rise` and stayed there."""
