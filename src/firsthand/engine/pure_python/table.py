import math
import re
from collections.abc import Sequence

from firsthand.engine.plan import Cell, Column, Data, Row
from firsthand.engine.pure_python.text import WORD, lines

_NUMBER = re.compile(rb"(-?)(\d+)(?:[.,](\d+))?(|%|B|[kmgtpeKMGTPE]i?B?)")
_NUMERIC = (Cell.NUMBER, Cell.INTEGER, Cell.BYTES)
_HALF = re.compile(rb"[ \t]+(?:[AP]M|[ap]m)(?![^ \t])")
_CONTINUATION = bytes(range(0x80, 0xC0))


def read_table(data: Data, columns: Sequence[Column], blank: Row) -> tuple[list[Row], list[bytes]]:
    rows, rejected = [], []
    for line in lines(data):
        try:
            rows.append(_row(line.rstrip(b" \t"), columns, blank.copy()))
        except ValueError:
            rejected.append(line)
    return rows, rejected


def _row(line: bytes, columns: Sequence[Column], row: Row) -> Row:
    end = 0
    for column in columns:
        word = WORD.search(line, end)
        if not word:
            raise ValueError
        start, end = word.span()
        value: str | float | None
        if column.cell in _NUMERIC:
            value = _number(word[0], column)
        else:
            text, end = _text(line, start, end, column)
            value = text.decode(errors="replace")
        if column.name:
            row[column.name] = value
    if end != len(line):
        raise ValueError
    return row


def _text(line: bytes, start: int, end: int, column: Column) -> tuple[bytes, int]:
    if column.cell is Cell.REST:
        end = len(line)
    elif column.cell is Cell.SPAN:
        limit = column.limit + max(0, _characters(line[:start]) - column.left)
        while (word := WORD.search(line, end)) and _characters(line[: word.end()]) <= limit:
            end = word.end()
    elif column.cell is Cell.CLOCK:
        if not line[start : start + 1].isdigit():
            raise ValueError
        end = half.end() if (half := _HALF.match(line, end)) else end
    elif column.cell is Cell.PARENS:
        if not line.startswith(b"(", start):
            raise ValueError
        close = line.rindex(b")", start)
        return line[start + 1 : close], close + 1
    return line[start:end], end


def _characters(text: bytes) -> int:
    return len(text.translate(None, _CONTINUATION))


def _number(word: bytes, column: Column) -> float | None:
    if word in (b"-", b"?"):
        return None
    match = _NUMBER.fullmatch(word)
    if not match:
        raise ValueError
    negative, whole, decimals, suffix = match.groups(b"")
    if len(whole) > 18 or (len(decimals) == 3 and not suffix):
        raise ValueError
    if column.cell is Cell.INTEGER:
        if decimals or suffix:
            raise ValueError
        return None if negative else int(whole)
    if suffix and (suffix == b"%") != (column.scale == 0):
        raise ValueError
    if negative:
        return None
    factor = 1024 ** (b"kmgtpe".find(suffix[:1].lower()) + 1) if suffix else column.scale or 1
    decimals = decimals[: 18 - len(whole)]
    value: float = float(int(whole + decimals)) / 10.0 ** len(decimals) * factor
    if column.cell is Cell.NUMBER:
        return value
    if value >= 9e18:
        raise ValueError
    return math.floor(value + 0.5)
