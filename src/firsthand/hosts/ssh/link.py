"""One ssh process a host, which carries all the calls to it and ends when it falls idle."""

import inspect
import json
import shlex
import subprocess
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any

from firsthand.diagnosis.fleet import plain
from firsthand.hosts import host, ownership
from firsthand.hosts.host import Unavailable
from firsthand.hosts.ssh import reader, wire
from firsthand.io.threads import in_thread
from firsthand.oncall.settings import SshSettings

_IDLE_SECONDS = 60
_RETRY_SECONDS = 10  # for how long a failure answers for a host, so that a storm knocks once
_ASK = "firsthand-send"
# One line with no quote or backslash, so that any login shell passes it on.
_BOOT = f'import sys;print();print("{_ASK}",flush=True);exec(eval(sys.stdin.buffer.readline()))'
_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "Compression=yes",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
)
_HINTS = {
    "IDENTIFICATION HAS CHANGED": "its host key has changed; find out why before you replace it",
    "Host key verification failed": "its host key is not in known_hosts; add it there",
    "Permission denied (": "it refused the login; check User and IdentityFile in the ssh config",
}


class Unreachable(Unavailable):
    """The link could not be opened, or was lost."""


class Link:
    def __init__(self, name: str, settings: SshSettings, command: Sequence[str]) -> None:
        self.name = name
        self.about: dict[str, Any] = {}
        self.skew = 0.0  # the host's clock less ours. It errs low, by the greeting's delay
        self.ended: float | None = None
        self._seconds = settings.connect_seconds
        self._used = time.monotonic()
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._greeted, self._over = threading.Event(), threading.Event()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._numbers = count()
        self._why = ""
        options = [*_OPTIONS, f"ConnectTimeout={self._seconds}"]
        argv = [*settings.command, "-T", *(f"-o{o}" for o in options), "--", plain(name)]
        try:
            self._process = subprocess.Popen(
                [*argv, shlex.join(command)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C must not cut an action short
            )
        except OSError as error:
            raise Unreachable(f"{argv[0]} can't be run ({error.strerror}); install it") from None
        self._said = in_thread(self._last_words)
        in_thread(self._listen)
        in_thread(self._keep)

    def ready(self) -> "Link":
        self._greeted.wait()
        if self.ended is not None:
            raise Unreachable(self._why)
        return self

    def touch(self) -> bool:
        """Whether it is still of use. If so, it is kept from closing for now."""
        with self._lock:
            self._used = time.monotonic()
            if self.ended is None:
                return True
        return not self.about and time.monotonic() < self.ended + _RETRY_SECONDS

    def call(self, name: str, *arguments: Any) -> dict[str, Any]:
        """Gives what `wire.attempt` made of it. The caller bounds the wait."""
        answer: Future[dict[str, Any]] = Future()
        with self._lock:
            if self.ended is not None:
                raise Unreachable(self._why)
            self._waiting[number := next(self._numbers)] = answer
        self._write(json.dumps([number, name, arguments]))
        return answer.result()

    def _write(self, line: str) -> None:
        assert self._process.stdin
        with self._writing, suppress(OSError, ValueError):  # the listener says why it has ended
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        try:
            while (line := self._process.stdout.readline(wire.MAX_LINE)).endswith(b"\n"):
                self._hear(line.decode(errors="replace"))
            with suppress(TimeoutError):
                self._end(_explain(self._said.result(2), self._process.wait()))
            self._end("the connection closed")
        except Unreachable as error:
            self._end(str(error))
        except (ValueError, LookupError, TypeError, RecursionError):
            self._end("its answer can't be read")
        self._process.stdout.close()

    def _hear(self, line: str) -> None:
        if self.about:
            number, answer = json.loads(line)
            with self._lock:
                self._used, waiting = time.monotonic(), self._waiting.pop(number)
            waiting.set_result(answer)
        elif line.strip() == _ASK:
            self._write(ascii(_program()))
        elif line.startswith(wire.GREETING):  # any other line is a login script's
            about = json.loads(line.removeprefix(wire.GREETING))
            if about["protocol"] != wire.PROTOCOL:
                raise Unreachable("it has another release of Firsthand; install this one")
            if about["platform"] != "linux":
                raise Unreachable("it doesn't run Linux")
            self.skew, self.about = about["now"] - time.time(), about
            self._greeted.set()

    def _last_words(self) -> str:
        assert self._process.stderr
        kept = b""
        with self._process.stderr as errors:
            while chunk := errors.readline(4096):
                kept = (kept + chunk)[-4096:]
        return kept.decode(errors="replace")

    def _keep(self) -> None:
        if not self._greeted.wait(self._seconds):
            self._end(f"it gave no answer in {self._seconds} s")
        while not self._over.wait(5):
            # A call that hangs, as on a dead mount, doesn't keep it open for ever.
            patience = 2 * 3600 if self._waiting else _IDLE_SECONDS
            if time.monotonic() > self._used + patience:
                self._end("it was idle")

    def _end(self, why: str) -> None:
        with self._lock:
            if self.ended is not None:
                return
            self._why = f"{self.name} can't be reached over SSH: {why}"
            self.ended, waiting, self._waiting = time.monotonic(), self._waiting, {}
        for answer in waiting.values():
            answer.set_exception(Unreachable(self._why))
        self._greeted.set()
        self._over.set()
        self._process.kill()
        self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()


class Links:
    def __init__(self, settings: SshSettings, command: Sequence[str] | None = None) -> None:
        self._settings = settings
        self._command = command or (settings.python, "-I", "-S", "-B", "-c", _BOOT)
        self._links: dict[str, Link] = {}
        self._lock = threading.Lock()

    def to(self, name: str) -> Link:
        """Raises Unreachable, within `connect_seconds`."""
        with self._lock:
            link = self._links.get(plain(name))
            if not link or not link.touch():
                self._links = {key: old for key, old in self._links.items() if old.ended is None}
                link = self._links[plain(name)] = Link(name, self._settings, self._command)
        return link.ready()


def _explain(said: str, status: int) -> str:
    if hint := next((hint for sign, hint in _HINTS.items() if sign in said), None):
        return hint
    last = next((line.strip() for line in reversed(said.splitlines()) if line.strip()), "")
    if status == 127:
        return f"{last}; install it there, or name it under [ssh]"
    return last.removeprefix("ssh: ").rstrip(".")[:200] or "the connection closed"


@cache
def _program() -> str:
    """The probe with the modules that it imports, as one script."""
    modules = [(m.__name__, inspect.getsource(m)) for m in (ownership, host, wire, reader)]
    return f"""
import sys, types
if sys.version_info < (3, 9):
    sys.exit("its Python is older than 3.9; name a later one in ssh.python")
for name, source in {modules!r}:
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile("from __future__ import annotations\\n" + source, name, "exec"), vars(module))
module.main()
"""
