"""A record as a row: its time, level and message."""

import re

from firsthand.core.times import iso_of_micros
from firsthand.engine.plan import Record, Row, Stamp
from firsthand.parsers.logs.syntax import LEVEL_NAMES

_LEAD = re.compile(rb"(?:<\d+>(?:1 )?)?\[?(?:[A-Z][a-z]{2} )?")
_PRIORITY, _KEYED = re.compile(rb"<\d{1,3}>"), re.compile(r"\w+=")
_LOGFMT_PAIR = re.compile(r'(?<!\S)([^\s=]+)=("(?:[^"\\]|\\.)*+"|\S*) *')
_LOGFMT_ROLES = ("time", "ts", "t", "level", "lvl")


def row_of(record: Record) -> Row:
    text, stamp, level = record
    return {
        "timestamp": stamp and iso_of_micros(stamp[0]),
        "level": LEVEL_NAMES[level],
        "message": message_of(text, stamp),
    }


def message_of(record: bytes, stamp: Stamp | None) -> str:
    """Without a leading stamp. One in the middle stays, since what precedes it counts."""
    if stamp and (not stamp[2] or _LEAD.fullmatch(record, 0, stamp[2])):
        record = record[stamp[3] :].removeprefix(b"]")
    elif priority := _PRIORITY.match(record):
        record = record[priority.end() :]
    text = record.decode(errors="replace").strip()
    if "\n" in text:
        text = "\n".join(filter(None, map(str.rstrip, text.split("\n"))))
    return _from_logfmt(text) if "msg=" in text and _KEYED.match(text) else text


def _from_logfmt(text: str) -> str:
    """The message first, and then the other fields, as for JSON."""
    messages: list[str] = []

    def without_roles(pair: re.Match[str]) -> str:
        if pair[1] == "msg" and not messages:
            messages.append(pair[2][1:-1] if pair[2].startswith('"') else pair[2])
        elif pair[1] not in _LOGFMT_ROLES:
            return pair[0]
        return ""

    rest = _LOGFMT_PAIR.sub(without_roles, text)
    return f"{messages[0]} {rest}".replace('\\"', '"').strip() if messages else text
