"""Opens a log, compressed or not, and reads it in pieces of whole lines."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from firsthand.core.errors import InputError
from firsthand.core.text import is_wide, normalise, one_line, size
from firsthand.engine.plan import Data, Span
from firsthand.parsers.limits import MAX_BYTES

PIECE = 2**19  # its records can take a hundred times the room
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

    @property
    def is_local(self) -> bool:
        """Whether several threads can read it at once."""
        return bool(self.length) and isinstance(getattr(self._file, "raw", None), io.FileIO)

    def read_at(self, offset: int, count: int) -> bytes:
        if self.is_local:
            return os.pread(self._file.fileno(), count, offset)
        if self.length is not None:
            self._file.seek(offset)
        return self._file.read(count)

    def line_after(self, offset: int) -> int:
        """Where the next line starts."""
        self._file.seek(offset)
        return offset + len(self._file.readline(MAX_BYTES))

    def pieces(self, part: Span | None = None, each: int | None = None) -> Iterator[Data]:
        """Of about `each` bytes."""
        at, end = part or (0, self.length or 2**62)
        rest, at = (b"", at) if at else (self.head, self._after_head or 0)
        rest, each = rest[: max(0, len(rest) + end - at)], each or PIECE
        while at < end and (chunk := self.read_at(at, min(end - at, max(each, len(rest))))):
            data, at = rest + chunk, at + len(chunk)
            cut = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1
            if cut:
                yield memoryview(data)[:cut]
            elif len(data) >= MAX_BYTES:
                raise InputError(
                    f"The log has a line of over {size(MAX_BYTES)}, so it is no text log."
                )
            rest = data[cut:]
            if self.length and at < end and len(rest) < len(chunk):
                rest, at = b"", at - len(rest)  # cheaper to read again than to copy the next piece
        yield rest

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
