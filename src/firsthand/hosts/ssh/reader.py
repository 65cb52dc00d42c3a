"""Reads a host for `SshHost`. It runs from memory there, and writes nothing.

It is sent to hosts, so it may use only Python 3.9 and its standard library.
"""

import base64
import os
import stat
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from firsthand.hosts.host import MAX_OUTPUT, Host
from firsthand.hosts.ssh.wire import attempt, serve

_PAGE = 4000
_MAX_LISTINGS = 64  # a scan that runs out of time leaves its listing unfinished
_MAX_AHEAD = 200_000  # answers


class HostReader:
    def __init__(self) -> None:
        self.host = Host()
        self._listings: dict[int, Iterator[os.DirEntry[str]]] = {}
        self._numbers = count(1)

    def read(self, path: str, limit: int = MAX_OUTPUT, tail: bool = False) -> str:
        return base64.b64encode(self.host.read(path, limit, tail)).decode()

    def stat(self, path: str, follow: bool) -> list[float]:
        info = self.host.stat(path, follow)
        return [*info[:10], info.st_mtime, info.st_blocks]

    def run(self, argv: list[str], timeout: float, stdin: str) -> list[Any]:
        output = self.host.run(argv, timeout, base64.b64decode(stdin))
        return [base64.b64encode(output.data).decode(), output.cut]

    def entries(self, directory: str, cursor: int = 0) -> dict[str, Any]:
        """A page of names, with what a collector asks of each next."""
        listing = self._listings.pop(cursor) if cursor else self.host.entries(directory)
        page = list(islice(listing, _PAGE))
        cursor = next(self._numbers) if len(page) == _PAGE else 0
        if cursor:
            self._listings[cursor] = listing
            self._listings.pop(cursor - _MAX_LISTINGS, None)
        known = [answer for entry in page for answer in self._about(entry.path)]
        return {"names": [entry.name for entry in page], "cursor": cursor, "known": known}

    def _about(self, path: str) -> Iterator[list[Any]]:
        info = attempt(self.stat, path, False)
        yield [["stat", path, False], info]
        if path.startswith("/proc/") and "value" in info and stat.S_ISLNK(info["value"][0]):
            yield [["link", path], attempt(self.host.link, path)]

    def ahead(self, patterns: list[str]) -> list[Any]:
        known: list[Any] = []
        size = 0
        for pattern in patterns:
            for path in self.host.glob(pattern.rstrip("/")) if "*" in pattern else [pattern]:
                if pattern.endswith("/"):
                    listing = attempt(self.entries, path)
                    size += len(listing.get("value", {}).get("known", ()))
                    known.append([["entries", path, 0], listing])
                else:
                    known.append([["read", path], attempt(self.read, path)])
                if size + len(known) > _MAX_AHEAD:
                    return known
        return known


def main() -> None:
    probe = HostReader()
    host = probe.host
    working = serve(
        "probe",
        {
            "ahead": probe.ahead,
            "ask": host.ask,
            "constant": host.constant,
            "entries": probe.entries,
            "glob": host.glob,
            "link": host.link,
            "read": probe.read,
            "read_at": lambda *call: base64.b64encode(host.read_at(*call)).decode(),
            "run": probe.run,
            "stat": probe.stat,
            "statvfs": lambda path: list(host.statvfs(path)),
        },
    )
    host.stop()
    for thread in working:  # so that each ends the program that it runs
        thread.join(0.3)
