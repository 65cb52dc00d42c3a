"""Runs a program that changes something. Unlike a collector's, what it starts may outlive it."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from firsthand.actions.interface import ActionError, Failure
from firsthand.config import environment
from firsthand.core.errors import InputError
from firsthand.core.redact import redact
from firsthand.core.text import one_line
from firsthand.hosts.host import search_path

_MAX_OUTPUT = 65536


class ProgramResult(NamedTuple):
    status: int | None  # None if it ran out of time, and was killed
    output: str

    @property
    def said(self) -> str:
        """The end of its output, fit for a report."""
        return one_line(" ".join(redact(self.output).split())[-300:])

    @property
    def ending(self) -> str:
        how = "ran out of time" if self.status is None else f"exited with {self.status}"
        return f"{how} ({self.said})" if self.said else how


def locate(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def run(
    argv: Sequence[str], timeout: float, variables: Sequence[str] | None = None
) -> ProgramResult:
    """With no shell, and `variables` as an allow-list. Raises only if the program did not start."""
    # A file, since a daemon that it starts would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [locate(argv[0]) or argv[0], *argv[1:]],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment.for_program(variables),
                start_new_session=True,
            )
        except OSError as error:
            raise ActionError(Failure.REFUSED, f"Can't run {argv[0]}: {error.strerror}.") from None
        except InputError as error:  # an extension that can't be loaded
            raise ActionError(Failure.REFUSED, str(error)) from None
        status = None
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
        start = max(0, os.fstat(output.fileno()).st_size - _MAX_OUTPUT)
        return ProgramResult(
            status, os.pread(output.fileno(), _MAX_OUTPUT, start).decode(errors="replace")
        )
