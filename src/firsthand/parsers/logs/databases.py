"""Rewrites PostgreSQL's csvlog and MySQL's slow log, whose records are not lines, as plain ones."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from firsthand.engine.plan import Data, Rewriter
from firsthand.parsers.limits import MAX_BYTES
from firsthand.parsers.logs.syntax import SYNTAX

_CSV_CELL = rb'("[^"]*+(?:""[^"]*+)*+"|[^,"\n]*+)'
_CSV_START = re.compile(
    rb'(?m)^"?\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} [\w+:-]+"?,%b,%b,"?\d+"?,' % ((_CSV_CELL,) * 2)
)
_CSV_RECORD = re.compile(b",".join([_CSV_CELL] * 22) + b"(?:,%b.*)?" % _CSV_CELL)
_CSV_TIME, _CSV_LEVEL, _CSV_MESSAGE = 0, 11, 13
_CSV_FIELDS = {
    b"detail": 14, b"hint": 15, b"internal_query": 16, b"context": 18, b"statement": 19,
    b"state_code": 12, b"pid": 3, b"user": 1, b"dbname": 2, b"remote": 4, b"application_name": 22,
}  # fmt: skip
_LEVELS = {word.upper().encode(): b"<%d>" % level for word, level in SYNTAX.json.levels}

# MariaDB leaves out the time if it is that of the query before.
_SLOW_START = re.compile(rb"(?m)^(?:# Time: .*\n)?# User@Host: ")
_SLOW_BANNER = re.compile(
    rb"(?m)^(?:.*, Version: .* started with:|Tcp port: \d+ .*|Time\s+Id\s+Command\s+Argument)\n"
)
_SLOW_RECORD = re.compile(
    rb"(?:# Time: (?P<time>.*)\n)?# User@Host: (?P<user>[^\[\n]*)(?P<notes>.*\n(?:#.*\n)*)"
    rb"(?:use `?(?P<schema>[^`;\n]+)`?;\n)?(?:SET [^;\n]*?timestamp=(?P<epoch>[\d.]+);\n)?"
)
_SLOW_CLIENT = re.compile(rb"@ (\S*) ?\[([^\]\n]*)")
_SLOW_FIGURE = re.compile(rb"\b(Query_time|Lock_time|Rows_\w+|Schema|Thread_id|Id): +(\S+)(?<!:)\s")


@dataclass
class _ByRecord:
    start: re.Pattern[bytes]
    rewrite: Callable[[bytes], bytes]
    held: bytes = b""

    def feed(self, data: Data, last: bool) -> bytes:
        text = self.held + data
        cuts = [0, *(found.start() for found in self.start.finditer(text))]
        cuts += [len(text)] if last or len(text) > MAX_BYTES else []
        self.held = text[cuts[-1] :]
        return b"".join(self.rewrite(text[a:b]) for a, b in pairwise(cuts))


def rewriter_for(head: bytes) -> Rewriter | None:
    """`head` is how the log begins."""
    if _CSV_START.search(head):
        return _ByRecord(_CSV_START, _from_csv)
    if _SLOW_START.search(head):
        return _ByRecord(_SLOW_START, _from_slow_log)
    return None


def _from_csv(text: bytes) -> bytes:
    if not (found := _CSV_RECORD.match(text)):
        return text
    cells = [c[1:-1].replace(b'""', b'"') if c.startswith(b'"') else c for c in found.groups(b"")]
    fields = {name: cells[column] for name, column in _CSV_FIELDS.items()}
    head = _LEVELS.get(cells[_CSV_LEVEL], b"") + cells[_CSV_TIME]
    # Before a comma, a zone such as +10 can't be taken for a number in the message.
    head = re.sub(rb"( [+-]\d\d)\Z", rb"\g<1>00", head)
    return _line(head, cells[_CSV_MESSAGE], fields) + text[found.end() :]


def _from_slow_log(text: bytes) -> bytes:
    text = _SLOW_BANNER.sub(b"", b"\n".join(map(bytes.rstrip, text.split(b"\n"))))
    if not (found := _SLOW_RECORD.match(text)):
        return text
    stated = (found["time"] or b"").strip()
    # MySQL's time has a zone and a fraction. MariaDB's has neither, so the epoch is better.
    time = stated if b"T" in stated else found["epoch"] or stated
    client = _SLOW_CLIENT.search(found["notes"])
    fields = dict(_SLOW_FIGURE.findall(found["notes"]))
    fields |= {b"User": found["user"], b"Host": client[1] or client[2] if client else b""}
    fields[b"Schema"] = found["schema"] or fields.get(b"Schema", b"")
    return _line(time, text[found.end() :].strip(), fields)


def _line(head: bytes, message: bytes, fields: dict[bytes, bytes]) -> bytes:
    pairs = (
        b' %b="%b"' % (name, value) if b" " in value else b" %b=%b" % (name, value)
        for name, value in fields.items()
        if value
    )
    return (head and head + b"\t") + (message + b"".join(pairs)).replace(b"\n", b"\n\t") + b"\n"
