"""A host's file as a Python file, for what reads and seeks."""

import io
from typing import Any, BinaryIO, cast

from firsthand.hosts.host import Host

_BUFFER = 16 * 1024


def open_on(host: Host, path: str) -> BinaryIO:
    """It ends where the file ended when it was opened."""
    return cast(BinaryIO, io.BufferedReader(_HostFile(host, path), _BUFFER))


class _HostFile(io.RawIOBase):
    def __init__(self, host: Host, path: str) -> None:
        self._host, self._path = host, path
        self._size, self._at = host.stat(path).st_size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._host.pause()
        count = min(len(buffer), self._size - self._at)
        data = self._host.read_at(self._path, self._at, count) if count > 0 else b""
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
