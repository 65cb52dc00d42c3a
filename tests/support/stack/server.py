"""What all the stack's servers have in common: a folder, a port, a log and a process."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from support.as_nobody import NOBODY
from support.cli import ROOT
from support.programs import program
from support.servers import free_port

_IN_A_NAMESPACE = (
    "import os, sys; sys.path.insert(0, sys.argv[1]); from as_nobody import become_nobody;"
    "become_nobody(sys.argv[2]); os.execvp(sys.argv[3], sys.argv[3:])"
)


def unprivileged(name, *arguments):
    """The command that runs a program as nobody, if we are root."""
    path = Path(program(name)).resolve()
    command = ["setpriv", "--pdeathsig=QUIT", path, *arguments]
    if os.getuid():
        return command
    if all(folder.stat().st_mode & 1 for folder in path.parents):
        return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *command[1:]]
    opener = [sys.executable, "-I", "-S", "-c", _IN_A_NAMESPACE]
    return [*opener, ROOT / "tests/support", path.parents[1], *command]


def give_away(path):
    """To the user that `unprivileged` runs programs as."""
    if not os.getuid():
        os.chown(path, NOBODY, NOBODY)
    return path


class Server:
    """Has `port`, `address`, `folder`, `log` (its error log) and `pid`.

    It ends with the lab, or with the thread that started it.
    """

    _STOP = signal.SIGTERM

    def __init__(self, lab, name):
        self.lab, self.port, self.process = lab, free_port(), None
        self.address = f"127.0.0.1:{self.port}"
        twins = len(list(lab.folder.glob(f"{name}*")))
        self.folder = lab.folder / (f"{name}-{twins + 1}" if twins else name)
        self.folder.mkdir()
        self.log = self.folder / "error.log"
        self.log.touch()

    @property
    def pid(self):
        return self.process.pid

    def start(self):
        """Also starts it again after `stop`, on the same port and data."""
        redirect = 'cd "${0%/*}" && exec "$@" >>"$0" 2>&1'
        self.process = self.lab.run("sh", "-c", redirect, self.log, *self._command())
        self.lab.callback(self.stop)
        deadline = time.monotonic() + 60
        while not self._is_ready():
            is_starting = self.process.poll() is None and time.monotonic() < deadline
            assert is_starting, f"{self.folder.name} did not start:\n{self.log.read_text()[-2000:]}"
            time.sleep(0.02)

    def stop(self, how=None):
        """Ends it at once, or by the signal `how`."""
        if self.process.poll() is None:
            self.thaw()
            self._signal_to_stop(how or self._STOP)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(10)

    def freeze(self):
        """Its port stays open, and nothing answers."""
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def children(self):
        """The pids of its workers."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.pid:
                    found.append(int(stat.parent.name))
        return found

    def _signal_all(self, number):
        for pid in (self.pid, *self.children()):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _signal_to_stop(self, number):
        if number == signal.SIGKILL:
            self._signal_all(number)
        else:
            self.process.send_signal(number)

    def _command(self):
        raise NotImplementedError

    def _is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True
        return False
