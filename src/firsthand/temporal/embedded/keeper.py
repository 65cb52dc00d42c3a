"""Runs the server until its last user is gone, even if that user was killed.

Started as a script, with the standard library alone: keeper.py USERS_LOCK FDS COMMAND...
"""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import threading

_SET_PARENT_DEATH_SIGNAL = 1


def _die_with_keeper() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def main(users: str, fds: str, *command: str) -> None:
    inherited = [int(fd) for fd in fds.split(",")]
    server = subprocess.Popen(command, pass_fds=inherited, preexec_fn=_die_with_keeper)

    def stop_when_unused() -> None:
        # Held until this process ends, so that a newcomer waits and then starts a new server.
        fcntl.flock(os.open(users, os.O_RDWR), fcntl.LOCK_EX)
        # A polite stop takes seconds. SQLite has committed all that the server acknowledged.
        server.kill()

    threading.Thread(target=stop_when_unused, daemon=True).start()
    server.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
