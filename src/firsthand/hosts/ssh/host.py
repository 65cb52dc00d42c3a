"""A host that is read through a link. Round trips are slow, so it reads ahead when told."""

import base64
import os
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from firsthand.hosts.host import MAX_OUTPUT, CommandOutput, Host, Unavailable
from firsthand.hosts.ssh.link import Link


class _Entry(NamedTuple):
    """What collectors use of `os.DirEntry`."""

    name: str
    path: str
    host: Host

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return self.host.stat(self.path, follow_symlinks)


class SshHost(Host):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._known: dict[tuple[Any, ...], dict[str, Any]] = {}  # each answers once
        self._constants: dict[str, int] = {}
        own = link.about["hostname"]
        self.names = (link.name, own, own.partition(".")[0])

    def now(self) -> float:
        return super().now() + self._link.skew

    def utc_offset(self) -> int:
        return int(self._link.about["utc_offset"])

    def constant(self, name: str) -> int:
        if name not in self._constants:
            self._constants[name] = self._ask("constant", name)
        return self._constants[name]

    def pause(self, seconds: float = 0) -> None:
        if seconds:
            self._known.clear()
        super().pause(seconds)

    def expect(self, *patterns: str) -> None:
        self._learn(self._ask("ahead", patterns))

    def read(self, path: str, limit: int = MAX_OUTPUT, tail: bool = False) -> bytes:
        if ("read", path) in self._known and limit <= MAX_OUTPUT and not tail:
            return base64.b64decode(self._ask("read", path))[:limit]
        return base64.b64decode(self._ask("read", path, limit, tail))

    def read_at(self, path: str, offset: int, limit: int) -> bytes:
        return base64.b64decode(self._ask("read_at", path, offset, limit))

    def glob(self, pattern: str) -> list[str]:
        return list(self._ask("glob", pattern))

    def entries(self, directory: str) -> Iterator[os.DirEntry[str]]:
        cursor = 0
        while True:
            page = self._ask("entries", directory, cursor)
            self._learn(page["known"])
            for name in page["names"]:
                yield cast(Any, _Entry(name, posixpath.join(directory, name), self))
            if not (cursor := page["cursor"]):
                return

    def link(self, path: str) -> str:
        return str(self._ask("link", path))

    def stat(self, path: str, follow: bool = True) -> os.stat_result:
        *fields, modified, blocks = self._ask("stat", path, follow)
        return os.stat_result(fields, {"st_mtime": modified, "st_blocks": blocks})

    def statvfs(self, path: str) -> os.statvfs_result:
        return os.statvfs_result(self._ask("statvfs", path))

    def ask(self, address: str, question: str, seconds: float) -> str:
        return str(self._ask("ask", address, question, seconds))

    def run(self, argv: Sequence[str], timeout: float = 8, stdin: bytes = b"") -> CommandOutput:
        data, cut = self._ask("run", argv, timeout, base64.b64encode(stdin).decode())
        return CommandOutput(base64.b64decode(data), cut)

    def _learn(self, answers: list[Any]) -> None:
        self._known.update((tuple(call), answer) for call, answer in answers)

    def _ask(self, *call: Any) -> Any:
        self.pause()
        known = None if call[0] == "run" else self._known.pop(call, None)
        return value_of(known or self._link.call(*call))


def value_of(answer: dict[str, Any]) -> Any:
    if "errno" in answer:
        raise OSError(answer["errno"], answer["error"])
    if "error" in answer:
        raise Unavailable(answer["error"])
    return answer["value"]
