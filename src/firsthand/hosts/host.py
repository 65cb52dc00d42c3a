"""The one way in which collectors reach a host. Nothing here writes.

It is sent to hosts over SSH, so it may use only Python 3.9 and its standard library.
"""

import glob
import os
import selectors
import shutil
import signal
import socket
import stat
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from firsthand.hosts.ownership import marker

MAX_OUTPUT = 2**20


class Unavailable(Exception):
    """Nothing could be collected. The message becomes the reason under `missing`."""


class CommandOutput(NamedTuple):
    data: bytes
    cut: bool  # at the cap; it still ends with a whole line

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class Host:
    """This machine. Methods raise OSError as `os` does, unless they say otherwise."""

    names: tuple[str, ...] = ()  # set if it is another machine

    def __init__(self) -> None:
        self._stopped = threading.Event()

    def stop(self) -> None:
        """Makes the collector give up at its next pause or command."""
        self._stopped.set()

    def now(self) -> float:
        return time.time()

    def utc_offset(self) -> int:
        return time.localtime().tm_gmtoff

    def constant(self, name: str) -> int:
        return os.sysconf(name)

    def pause(self, seconds: float = 0) -> None:
        if self._stopped.wait(max(0, seconds)):
            raise Unavailable("it was stopped")

    def expect(self, *patterns: str) -> None:
        """Says which files are read next, or with a last slash, listed. It saves round trips."""

    def read(self, path: str, limit: int = MAX_OUTPUT, tail: bool = False) -> bytes:
        """Up to `limit` bytes; with `tail`, the last whole lines."""
        # Non-blocking, so that a FIFO or /dev/kmsg ends rather than waits.
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            skipped = max(0, os.fstat(fd).st_size - limit) if tail else 0
            if skipped:
                os.lseek(fd, skipped, os.SEEK_SET)
            chunks = []
            with suppress(BlockingIOError):
                while limit > 0 and (chunk := os.read(fd, min(limit, 65536))):
                    chunks.append(chunk)
                    limit -= len(chunk)
        finally:
            os.close(fd)
        data = b"".join(chunks)
        return data.partition(b"\n")[2] if skipped else data

    def read_at(self, path: str, offset: int, limit: int) -> bytes:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            return os.pread(fd, limit, offset)
        finally:
            os.close(fd)

    def text(self, path: str, limit: int = MAX_OUTPUT) -> str | None:
        """A file's text, or None if it is absent or denied."""
        try:
            return self.read(path, limit).decode(errors="replace")
        except OSError:
            return None

    def texts(self, *paths: str) -> dict[str, str]:
        self.expect(*paths)
        return {path: text for path in paths if (text := self.text(path)) is not None}

    def glob(self, pattern: str) -> list[str]:
        return sorted(glob.glob(pattern, recursive=True))

    def entries(self, directory: str) -> Iterator[os.DirEntry[str]]:
        with os.scandir(directory) as entries:
            yield from entries

    def link(self, path: str) -> str:
        return os.readlink(path)

    def stat(self, path: str, follow: bool = True) -> os.stat_result:
        return os.stat(path, follow_symlinks=follow)

    def is_file(self, path: str) -> bool:
        with suppress(OSError):
            return stat.S_ISREG(self.stat(path).st_mode)
        return False

    def statvfs(self, path: str) -> os.statvfs_result:
        return os.statvfs(path)

    def ask(self, address: str, question: str, seconds: float) -> str:
        """What a server on this host answers, up to its close or the time limit.

        `address` is a socket's path, or IP:PORT with an address of this host's own.
        """
        ip, _, port = address.rpartition(":")
        is_path, deadline = address.startswith("/"), time.monotonic() + seconds
        family = socket.AF_UNIX if is_path else socket.AF_INET6 if ":" in ip else socket.AF_INET
        answer = b""
        with socket.socket(family) as link:
            link.settimeout(seconds)
            if not is_path:
                link.bind((ip.strip("[]"), 0))  # which fails for another machine's address
            link.connect(address if is_path else (ip.strip("[]"), int(port)))
            link.sendall(question.encode())
            with suppress(socket.timeout):
                while len(answer) < MAX_OUTPUT and (left := deadline - time.monotonic()) > 0:
                    link.settimeout(left)
                    if not (chunk := link.recv(65536)):
                        break
                    answer += chunk
        return answer.decode(errors="replace")

    def run(self, argv: Sequence[str], timeout: float = 8, stdin: bytes = b"") -> CommandOutput:
        """Runs a program with no shell. Raises Unavailable unless it succeeds in time."""
        path = search_path()
        program = shutil.which(argv[0], path=path)
        if not program:
            raise Unavailable(f"{argv[0]} is not installed")
        # No HOME, so that no rc file is read or made; no keys, since the tool needs none.
        environment = {"PATH": path, "LC_ALL": "C", "TZ": "UTC", "HOME": os.devnull}
        with open(os.memfd_create("stdin"), "w+b") as source:
            source.write(stdin)
            source.seek(0)
            process = subprocess.Popen(
                [program, *argv[1:]],
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                pass_fds=marker(),
                start_new_session=True,
            )
        try:
            output, errors = self._drain(process, argv[0], timeout)
        finally:
            _end(process)
        if len(output) > MAX_OUTPUT:
            return CommandOutput(output[: output.rfind(b"\n", 0, MAX_OUTPUT) + 1], cut=True)
        if process.returncode:
            said = " ".join((errors or output).decode(errors="replace").split())[:200]
            raise Unavailable(
                f"{argv[0]} failed with status {process.returncode}: {said}".rstrip(": ")
            )
        return CommandOutput(output, cut=False)

    def _drain(
        self, process: "subprocess.Popen[bytes]", name: str, timeout: float
    ) -> tuple[bytes, bytes]:
        deadline = time.monotonic() + timeout
        output, errors = bytearray(), bytearray()
        assert process.stdout and process.stderr
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, output)
            selector.register(process.stderr, selectors.EVENT_READ, errors)
            while len(output) <= MAX_OUTPUT and (selector.get_map() or process.poll() is None):
                self.pause()
                if time.monotonic() > deadline:
                    raise Unavailable(f"{name} did not finish in {timeout:g} s")
                for key, _ in selector.select(0.1 if selector.get_map() else 0.002):
                    if chunk := os.read(key.fd, 65536):
                        key.data.extend(chunk)
                    else:
                        selector.unregister(key.fileobj)
                del errors[4096:]
        return bytes(output), bytes(errors)


def search_path() -> str:
    """A user's PATH often lacks the system's own tools."""
    return os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"


def _end(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None:  # not yet reaped, so the group's id is still its own
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):  # one stuck on a dead mount can't be killed
        process.wait(1)
    for pipe in filter(None, (process.stdout, process.stderr)):
        pipe.close()
