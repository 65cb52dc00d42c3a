"""Reads logs of any size into rows."""

import io
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import BinaryIO, Literal

from firsthand.core.errors import InputError
from firsthand.core.text import size
from firsthand.core.times import to_micros
from firsthand.engine import engine
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Data, Record, Row, Span, Wanted
from firsthand.parsers.limits import EMPTY, MAX_BYTES, check_size
from firsthand.parsers.logs import parallel
from firsthand.parsers.logs.files import LogFile
from firsthand.parsers.logs.plain import PlainText
from firsthand.parsers.logs.rows import row_of
from firsthand.parsers.logs.seeking import find_window
from firsthand.parsers.logs.syntax import SYNTAX, clock, read_level
from firsthand.parsers.result import Parsed

_BATCH = 2000  # records; a row can take 200 times the room of its line
_FOREVER = 2**62


def parse_log(data: bytes | str) -> Parsed:
    check_size(data)
    given = data.encode(errors="replace") if isinstance(data, str) else data
    return LogReader().parse(io.BytesIO(given))


class LogReader:
    """Reads the records that match, from `since` to `until`, at `level` or worse.

    `zone` is for times that name none. `notes` and `mode` are set as each file ends.
    """

    def __init__(
        self,
        match: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        *,
        level: str | None = None,
        zone: tzinfo | None = None,
        encoding: str | None = None,
        now: datetime | None = None,
    ) -> None:
        window = to_micros(since) if since else -_FOREVER, to_micros(until) if until else _FOREVER
        self._wanted = Wanted(
            window if since or until else None,
            compile_pattern(match) if match else None,
            read_level(level) if level else None,
        )
        self._at, self._zone, self._encoding = clock(now or datetime.now(UTC), zone), zone, encoding
        self.notes: list[str] = []
        self.mode: Literal["exact", "lenient"] = "exact"

    def parse(self, file: BinaryIO, seek: bool = True) -> Parsed:
        rows, kept = list[Row](), 0
        for batch in self.read(file, seek):
            rows += batch
            kept += sum(len(row["message"]) for row in batch)
            if kept > MAX_BYTES:
                raise InputError(
                    f"Over {size(MAX_BYTES)} of the log was chosen. Filter it with "
                    "`firsthand parse log`, or narrow --match, --since or --until."
                )
        return Parsed(self.mode, rows, tuple(self.notes))

    def read(
        self, file: BinaryIO, seek: bool = True, name: str | None = None
    ) -> Iterator[list[Row]]:
        """In batches, for a caller that keeps no row. With a `name`, it is one of several files."""
        known = len(self.notes)
        try:
            yield from self._read(file, seek)
        except InputError as error:
            if not name:
                raise
            self.mode = "lenient"
            self._note(str(error))
        self.notes[known:] = [f"{name}: {note}" if name else note for note in self.notes[known:]]

    def _read(self, file: BinaryIO, seek: bool) -> Iterator[list[Row]]:
        log, at, wanted = LogFile(file, self._encoding), self._at, self._wanted
        if not log.head.strip():
            raise InputError(f"It can't be unpacked: {log.damage}." if log.damage else EMPTY)
        part = self._part(log) if seek else None
        make_text = partial(PlainText, at, log.encoding, wanted, log.head)
        texts, parts = [make_text()], [part]
        if log.is_local and texts[0].is_plain:
            parts = [*parallel.split(log, part or (0, log.length or 0), at)]
            texts += [make_text() for _ in parts[1:]]
        needs_time, found = bool(wanted.window) and not part and len(parts) == 1, False
        piece = parallel.PIECE if wanted.pattern and parts[1:] else None
        each = (text.of(log.pieces(own, piece)) for text, own in zip(texts, parts, strict=True))
        for records in parallel.in_order(*(self._chosen(pieces, needs_time) for pieces in each)):
            found = found or bool(records)
            yield from self._rows(records)
            del records  # before the next are made
        self._note_losses(log, sum(text.undecoded for text in texts))
        quotes = wanted.pattern and b'"' in wanted.pattern.source
        if quotes and not found and any(text.is_flattened for text in texts):
            self._note("A JSON record is matched as `message key=value`, without JSON's quotes.")

    def _chosen(self, pieces: Iterator[Data], needs_time: bool) -> Iterator[list[Record]]:
        choosing = engine().LogFilter(SYNTAX, self._at, self._wanted)
        for piece in pieces:
            needs_time = needs_time and not engine().last_stamp(piece, SYNTAX, self._at)
            yield choosing.feed(piece, False)
        if needs_time:
            raise InputError("No line has a time that can be read. Leave out --since and --until.")
        yield choosing.feed(b"", True)

    def _part(self, log: LogFile) -> Span | None:
        part = self._wanted.window and find_window(log, self._wanted.window, self._at)
        if not part or not log.length or part[1] - part[0] >= 0.9 * log.length:
            return None
        self._note(
            f"Only {size(part[1] - part[0])} of {size(log.length)} was read, since samples show "
            "the log in order of time. To read it all, pipe it in with `cat`."
        )
        return part

    def _rows(self, records: list[Record]) -> Iterator[list[Row]]:
        if not self._zone and any(stamp and not stamp[1] for _, stamp, _ in records):
            self._note(
                "Times that name no zone were read as UTC. If they are local, give the zone (--tz)."
            )
        for first in range(0, len(records), _BATCH):
            yield list(map(row_of, records[first : first + _BATCH]))

    def _note_losses(self, log: LogFile, undecoded: int) -> None:
        if undecoded:
            self._note(
                f"{undecoded} line(s) didn't decode as {log.encoding}, so a pattern may miss "
                "them. Give the log's encoding: --encoding gbk, or `encoding` in the config."
            )
        if log.damage:
            self.mode = "lenient"
            self._note(f"The rest of the file can't be unpacked: {log.damage}.")

    def _note(self, note: str) -> None:
        self.notes += [note] * (note not in self.notes)
