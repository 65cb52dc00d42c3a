"""Reads a tool's tables by their headers. What each tool prints is described in a `Layout`."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from firsthand.core.errors import InputError
from firsthand.core.text import one_line
from firsthand.engine import engine
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Cell, Column, Data, Row, blank_row
from firsthand.parsers.result import Parsed

KIB = 1024.0
_LONGEST_HEADER = 2000
_NUMERIC = (Cell.NUMBER, Cell.INTEGER, Cell.BYTES)
_PROMPT = re.compile(rb"\s*(?:```|\^C|[$#%>] |\S*@[^$#%\n]{0,200}[$#%](?: |$))")
_COMMAND = re.compile(rb"\n(?:\(\S+\) )?(?:\[\S+?@[^\]\n]{1,200}\]|[^@\s]+@\S+)?[$#] [a-z./]")


def dropped(cell: Cell, labels: str, scale: float = 0) -> dict[str, Column]:
    """Known columns that are checked, so that a shifted row is caught, but not kept."""
    return dict.fromkeys(labels.split(), Column("", cell, scale))


def named(name: str, cell: Cell, labels: str, scale: float = 0) -> dict[str, Column]:
    return dict.fromkeys(labels.split(), Column(name, cell, scale))


@dataclass(frozen=True)
class Layout:
    tool: str
    example: str  # a command that prints this report
    header: str  # matches the header of each table
    columns: Mapping[str, Column]  # by label; a REST column that isn't last becomes a SPAN
    key: tuple[str, ...]  # all that a lenient reading keeps
    breaks: str = ""  # other lines that end a table
    skip: bytes = b"(?!)"  # lines in a table that are no rows
    wanted: Callable[[set[str]], bool] = lambda labels: True
    relabel: Callable[[str], str] = lambda header: header  # must keep the labels' positions
    unknown: Callable[[str], Column | None] = lambda label: None
    prepare: Callable[[bytes], bytes] | None = None
    mend: Callable[[str, Data], Data] = lambda header, body: body  # where the header says how
    extra: Row = field(default_factory=dict)
    wraps: bool = False  # a long name may have a line of its own
    may_be_empty: bool = False

    def blank(self) -> Row:
        return self._blank.copy()

    @cached_property
    def _blank(self) -> Row:
        names = [*self.key, *(column.name for column in self.columns.values() if column.name)]
        return blank_row(dict.fromkeys(names) | self.extra)


class _Plan(NamedTuple):
    columns: list[Column]
    ends: list[int]  # where each label ends
    strangers: list[str]


def read_tables(layout: Layout, data: bytes) -> Parsed:
    """All tables' rows. `sample` counts how often the first table's header has come round."""
    rows: list[Row] = []
    lost: list[bytes] = []
    notes: dict[str, None] = {}
    first, sample, strange = None, -1, False
    plans: dict[str, _Plan] = {}
    for header, body in _tables(layout, data):
        plan = plans[header] = plans.get(header) or _plan(layout, header)
        first = first or plan.columns
        sample += [c.name for c in plan.columns] == [c.name for c in first]
        if plan.strangers:
            strange = True
            names = one_line(" ".join(plan.strangers), 80)
            notes[f"Unknown columns ({names}): only key fields were read."] = None
        found, unread, open_end = _read_body(layout, plan, layout.mend(header, body), sample)
        rows += found
        lost += unread
        if open_end:
            notes["The last line has no line end. If it was cut, its last field is short."] = None
    fix = f"Give the whole output of `LC_ALL=C {layout.example}`."
    if first is None:
        raise InputError(f"This holds no {layout.tool} report: its header was not found. {fix}")
    if lost:
        example = one_line(lost[0].decode(errors="replace").strip(), 60)
        notes[f"{len(lost)} line(s) were cut or don't fit the header, such as {example!r}."] = None
    if not rows and (lost or not layout.may_be_empty):
        cause = f"The {layout.tool} report has a header but no row that can be read."
        raise InputError(" ".join([cause, *notes, fix]))
    return Parsed("lenient" if strange or lost else "exact", rows, tuple(notes))


def _read_body(
    layout: Layout, plan: _Plan, body: Data, sample: int
) -> tuple[list[Row], list[bytes], bool]:
    """The rows, the lines that should have been rows, and whether the last row may be short."""
    if layout.wraps and engine().find_lines(body, compile_pattern(r"^[ \t]{8}")):
        body = re.sub(rb"(?m)^([ \t]*\S+)[ \t]*\n(?=[ \t]{8,}\S)", rb"\1", bytes(body))
    whole, _, tail = (body, b"", b"") if body[-1:] == b"\n" else bytes(body).rpartition(b"\n")
    cut = _is_cut(tail, plan)
    body = whole if cut else body
    body = layout.prepare(bytes(body)) if layout.prepare else body
    blank = layout.blank()
    if "sample" in blank:
        blank["sample"] = sample
    rows, rejected = engine().read_table(body, plan.columns, blank)
    if not rows and bytes(whole).strip() and not plan.strangers:
        # The rows may not line up with the header, so try names of one word.
        words = [c._replace(cell=Cell.WORD) if c.cell is Cell.SPAN else c for c in plan.columns]
        rows, rejected = engine().read_table(body, words, blank)
    rejected += [tail] * cut
    lost = [line for line in rejected if _is_lost_row(layout, line, 0 if line == tail else 2)]
    ends_in_text = plan.columns[-1].name and plan.columns[-1].cell not in _NUMERIC
    return rows, lost, bool(tail.strip() and tail not in rejected and ends_in_text)


def _tables(layout: Layout, data: bytes) -> Iterator[tuple[str, Data]]:
    is_header = re.compile(layout.header.encode()).search
    marks = engine().find_lines(
        data, compile_pattern("|".join(filter(None, [layout.header, layout.breaks])))
    )
    stops = [start for start, _ in marks[1:]] + [len(data)]
    for (start, end), stop in zip(marks, stops, strict=False):
        line = data[start:end]
        if len(line) <= _LONGEST_HEADER and is_header(line):
            header = layout.relabel(line.decode(errors="replace"))
            if layout.wanted(set(header.split())):
                yield header, memoryview(data)[end : _next_command(data, end, stop)]


def _next_command(data: bytes, start: int, stop: int) -> int:
    """What follows it in a pasted session is another tool's, however well it fits."""
    maybe = any(data.find(sign, start, stop) >= 0 for sign in b"$#")
    command = _COMMAND.search(data, start, stop) if maybe else None
    return command.start() + 1 if command else stop


def _plan(layout: Layout, header: str) -> _Plan:
    labels = list(re.finditer(r"\S+", header))
    known = [layout.columns.get(label[0]) or layout.unknown(label[0]) for label in labels]
    strangers = [label[0] for label, column in zip(labels, known, strict=True) if not column]
    columns = [column or Column("", Cell.WORD) for column in known]
    if strangers:
        columns = [c if c.name in layout.key else c._replace(name="") for c in columns]
    aligned = "  " in header.strip()
    for index, column in enumerate(columns[:-1]):
        if column.cell is Cell.REST:
            left, limit = labels[index].start(), labels[index + 1].start()
            cell = Cell.SPAN if aligned else Cell.WORD
            columns[index] = column._replace(cell=cell, left=left, limit=limit)
    last = max((index for index, column in enumerate(columns) if column.name), default=0)
    if last < len(columns) - 1 and any(c.cell is Cell.SPAN for c in columns[last + 1 :]):
        # Free text among the columns that nobody wants must not cost the row.
        columns[last + 1 :] = [Column("", Cell.REST)]
    return _Plan(columns, [label.end() for label in labels], strangers)


def _is_cut(line: bytes, plan: _Plan) -> bool:
    """Whether a last line with no line end stops inside a number.

    Numbers are aligned right, so a whole one is as wide as its column.
    """
    ends = [word.end() for word in re.finditer(rb"\S+", line)]
    index = min(len(ends), len(plan.columns)) - 1
    if index < 1 or plan.columns[index].cell not in _NUMERIC or line[-1:].isspace():
        return False
    return ends[-1] - ends[-2] < plan.ends[index] - plan.ends[index - 1]


def _is_lost_row(layout: Layout, line: bytes, least: int) -> bool:
    if _PROMPT.match(line) or re.match(layout.skip, line):
        return False
    return sum(word[:1].isdigit() for word in line.split()) >= least
