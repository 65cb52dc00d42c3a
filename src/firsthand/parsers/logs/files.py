"""Opens a log, compressed or not, and reads it in pieces of whole lines."""

import codecs
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, takewhile
from typing import Any, BinaryIO, cast

from firsthand.core.errors import InputError
from firsthand.core.text import is_wide, normalise, one_line, size
from firsthand.engine.plan import Data, Span
from firsthand.parsers.limits import MAX_BYTES

PIECE = 2**21  # stays in the processor's cache from its read to its search
_AHEAD = 2  # pieces
_HEAD = 4096
_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x1a]")


def check_encoding(name: str) -> str:
    try:
        "\n".encode(name)
    except (LookupError, ValueError):
        raise InputError(
            f"{name[:40]!r} is no encoding. Write it like gbk, shift_jis or cp1252."
        ) from None
    return codecs.lookup(name).name.removesuffix("-sig")


class LogFile:
    """Raises InputError if it holds no text.

    Attributes:
        head: Its first bytes that aren't blank. None are left if it is empty.
        encoding: That of `head` and the pieces.
        length: Its size, if it can be read from any place.
        damage: Why it couldn't be unpacked to its end.
    """

    def __init__(self, file: BinaryIO, encoding: str | None = None) -> None:
        from xopen import xopen  # here, so that other commands don't wait for it

        self.encoding = check_encoding(encoding or "utf-8")
        self.damage: str | None = None
        # A pipe's read may never end, and a remote file's is no use after a deadline.
        self._reads_ahead = (
            isinstance(file, io.BufferedReader)
            and isinstance(file.raw, io.FileIO)
            and file.seekable()
        )
        self._file = xopen(file, "rb", threads=0)
        if self._file is not file:
            self._file = _Chunks.reader(self._unpacked(self._file))
        self.head = self._file.read(_HEAD)
        if is_wide(self.head) or "\n".encode(self.encoding) != b"\n":
            self._transcode("utf-16" if is_wide(self.head) else self.encoding)
        self.head = self.head.removeprefix(codecs.BOM_UTF8)
        while not normalise(self.head).strip() and (more := self._file.read(_HEAD)):
            self.head = self.head.rpartition(b"\n")[2].replace(b"\0", b"")[-_HEAD:] + more
        if len(_CONTROL.findall(self.head)) > 2 + len(self.head) // 50:
            raise InputError(
                "This is not a text log. If it is an archive, such as zip or tar, unpack it first."
            )
        self._after_head = self._file.tell() if self._file.seekable() else None
        self.length = None if self._after_head is None else self._file.seek(0, io.SEEK_END)

    def read_at(self, offset: int, count: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(count)

    def line_after(self, offset: int) -> int:
        """Where the next line starts."""
        self._file.seek(offset)
        return offset + len(self._file.readline(MAX_BYTES))

    def pieces(self, part: Span | None = None, each: int | None = None) -> Iterator[Data]:
        """Of at most about `each` bytes. Only the lines between two reads are copied."""
        start, end = part or (0, None)
        rest = bytearray(b"" if start else self.head)
        if self._after_head is not None:
            self._file.seek(start := start or self._after_head)
        left = (self.length or 2**62 if end is None else end) - start
        for chunk in self._chunks(left, each or PIECE):
            line_end = b"\n" if b"\n" in chunk else b"\r"
            first, last = chunk.find(line_end) + 1, chunk.rfind(line_end) + 1
            if last:
                yield bytes(rest) + chunk[:first]
                yield memoryview(chunk)[first:last]
                rest.clear()
            rest += chunk[last:]
            if len(rest) >= MAX_BYTES:
                raise InputError(
                    f"The log has a line of over {size(MAX_BYTES)}, so it is no text log."
                )
        yield bytes(rest)

    def _chunks(self, count: int, each: int) -> Iterator[bytes]:
        sizes = (min(each, count - done) for done in range(0, count, each))
        if self._reads_ahead and count > _AHEAD * each:
            return takewhile(bool, _ahead(self._file.read, sizes))
        return takewhile(bool, map(self._file.read, sizes))

    def _unpacked(self, file: Any) -> Iterator[bytes]:
        done = 0
        try:
            # A read that meets damage gives nothing, so each is small beside what came before.
            while chunk := file.read1(min(256 + done // 64, 2**18)):
                done += len(chunk)
                yield chunk
        except Exception as error:  # each format has its own
            self.damage = one_line(str(error), 100).rstrip(".")

    def _transcode(self, encoding: str) -> None:
        """For one in which a line end is not one byte."""
        head, file = self.head, self._file

        def raw() -> Iterator[bytes]:
            yield head
            while chunk := file.read(PIECE):
                yield chunk

        # Without a byte order mark, these two can't be decoded in pieces.
        is_marked = is_wide(head) or head.startswith(codecs.BOM_UTF32_BE)
        encoding += "-le" if encoding in ("utf-16", "utf-32") and not is_marked else ""
        texts = codecs.iterdecode(raw(), encoding, "replace")
        self._file, self.encoding = _Chunks.reader(text.encode() for text in texts), "utf-8"
        self.head = self._file.read(_HEAD)


def _ahead(read: Callable[[int], bytes], sizes: Iterator[int]) -> Iterator[bytes]:
    """Copying from the kernel takes as long as the search, so another thread does it meanwhile."""
    with ThreadPoolExecutor(1) as thread:
        pending = deque(thread.submit(read, count) for count in islice(sizes, _AHEAD))
        while pending:
            pending.extend(thread.submit(read, count) for count in islice(sizes, 1))
            yield pending.popleft().result()


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._held = chunks, memoryview(b"")

    @classmethod
    def reader(cls, chunks: Iterator[bytes]) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(cls(chunks)))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        held = self._held or memoryview(next(self._chunks, b""))
        given, self._held = held[: len(buffer)], held[len(buffer) :]
        buffer[: len(given)] = given
        return len(given)
