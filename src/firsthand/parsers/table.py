"""Reads a tool's tables by their headers. What each tool prints is described in a `Layout`."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from firsthand.core.errors import InputError
from firsthand.core.text import one_line
from firsthand.engine import engine
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Cell, Column, Row
from firsthand.parsers.result import Parsed

KIB = 1024.0
_LONGEST_HEADER = 2000
_NUMERIC = (Cell.NUMBER, Cell.INTEGER, Cell.BYTES)
_PROMPT = re.compile(rb"\s*(?:```|\^C|[$#%>] |\S*@[^$#%\n]{0,200}[$#%](?: |$))")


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
    prepare: Callable[[bytes], bytes] = lambda body: body
    extra: Row = field(default_factory=dict)
    may_be_empty: bool = False

    def blank(self) -> Row:
        names = [*self.key, *(column.name for column in self.columns.values() if column.name)]
        return dict.fromkeys(names) | self.extra


class _Plan(NamedTuple):
    columns: list[Column]
    ends: list[int]  # where each label ends
    strangers: list[str]


def join_wrapped(body: bytes) -> bytes:
    """Old df and iostat give a long name a line of its own."""
    return re.sub(rb"(?m)^(\S+)[ \t]*\n(?=[ \t]{8,}\d)", rb"\1", body)


def read_tables(layout: Layout, data: bytes) -> Parsed:
    """All tables' rows. `sample` counts how often the first table's header has come round."""
    rows: list[Row] = []
    notes: dict[str, None] = {}
    lost: list[bytes] = []
    first, sample, lenient = None, -1, False
    for header, body in _tables(layout, data):
        plan = _plan(layout, header)
        first = first or plan.columns
        sample += [c.name for c in plan.columns] == [c.name for c in first]
        if plan.strangers:
            lenient = True
            notes[
                f"Unknown columns ({one_line(' '.join(plan.strangers), 80)}): only key fields were read."
            ] = None
        whole, _, tail = body.rpartition(b"\n")
        if tail.strip() and _is_cut(tail, plan):
            body = whole
            lost += [tail] if _is_lost_row(layout, tail, least=0) else []
        blank = layout.blank()
        if "sample" in blank:
            blank["sample"] = sample
        found, rejected = engine().read_table(layout.prepare(body), plan.columns, blank)
        rows += found
        lost += [
            line for line in rejected if _is_lost_row(layout, line, least=0 if line == tail else 2)
        ]
    if first is None:
        raise InputError(
            f"This holds no {layout.tool} report: its header line was not found. "
            f"Give the whole output of `LC_ALL=C {layout.example}`."
        )
    if lost:
        example = one_line(lost[0].decode(errors="replace").strip(), 60)
        notes[
            f"{len(lost)} line(s) were cut short or did not fit the header, such as {example!r}."
        ] = None
    if not rows and (lost or not layout.may_be_empty):
        raise InputError(
            f"The {layout.tool} report has a header but no row that can be read. "
            + "".join(f"{note} " for note in notes)
            + f"Give the whole output of `LC_ALL=C {layout.example}`."
        )
    return Parsed("lenient" if lenient or lost else "exact", rows, tuple(notes))


def _tables(layout: Layout, data: bytes) -> Iterator[tuple[str, bytes]]:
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
                yield header, data[end:stop]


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
