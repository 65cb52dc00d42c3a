"""Makes a log's pieces what the engine reads: UTF-8, with plain line ends and no wrapping."""

import re
from collections.abc import Iterable, Iterator

from firsthand.core.text import normalise
from firsthand.engine import engine
from firsthand.engine.plan import Clock, Data, Oddity, Record, Rewriter, Wanted
from firsthand.parsers.logs.databases import rewriter_for
from firsthand.parsers.logs.syntax import SYNTAX

_HEAD = 4096
_CONTAINER_LINE = re.compile(rb"(?m)^\d{4}-\d\d-\d\dT(?:\S+ std(?:out|err) [PF]|[\d:]{8}\.\d{9}Z )")
_UNDECODED = re.compile("\ufffd.*")


class PlainText:
    """For one file, or one part of it.

    Attributes:
        undecoded: How many lines had bytes that aren't in the encoding, or U+FFFD in their place.
        is_plain: Whether it begins with lines that need no rewriting.
        is_flattened: Whether it had JSON or a container's lines.
    """

    def __init__(
        self, at: Clock, encoding: str = "utf-8", wanted: Wanted | None = None, head: bytes = b""
    ) -> None:
        """Records that aren't `wanted` may be left out. `head` is how the file begins."""
        self.undecoded = 0
        self._at, self._encoding, self._wanted = at, encoding, wanted or Wanted()
        head = normalise(b"\n" + head[:_HEAD])
        self._in_container = bool(_CONTAINER_LINE.search(head))
        self._database = rewriter_for(head)
        self._flattener: Rewriter | None = None
        self.is_plain = not (self._in_container or self._database or b"\n{" in head)

    @property
    def is_flattened(self) -> bool:
        return self._flattener is not None

    def of(self, pieces: Iterable[Data]) -> Iterator[Data]:
        for piece in pieces:
            yield self.feed(piece, False)
        yield self.feed(b"", True)

    def feed(self, data: Data, last: bool) -> Data:
        """Most pieces are plain already, and are not copied."""
        odd = engine().oddities(data)
        if odd & (Oddity.CONTROL | Oddity.NOT_ASCII):
            data = normalise(self._decoded(data))
            odd = engine().oddities(data)
        if self._database:
            return self._database.feed(data, last)
        if not self._flattener and (self._in_container or odd & Oddity.JSON):
            self._flattener = engine().Flattener(SYNTAX, self._at, self._wanted)
        if not self._flattener:
            return data
        data = self._flattener.feed(data, last)
        # JSON can spell a colour, and bytes that look like a byte order mark.
        return normalise(b"\n" + data) if engine().oddities(data) & ~Oddity.JSON else data

    def _decoded(self, data: Data) -> bytes:
        text = str(data, self._encoding, "replace")
        if "\ufffd" in text:
            self.undecoded += len(_UNDECODED.findall(text))
        elif self._encoding == "utf-8":
            return bytes(data)
        return text.encode(errors="replace")


def plain(data: Data, at: Clock, head: bytes | None = None) -> Data:
    """A whole log, or whole lines of the one that begins with `head`."""
    return PlainText(at, head=bytes(data[:_HEAD]) if head is None else head).feed(data, True)


def records(data: Data, at: Clock, wanted: Wanted | None = None) -> list[Record]:
    """Of a log that is plain."""
    return engine().LogFilter(SYNTAX, at, wanted or Wanted()).feed(data, True)
