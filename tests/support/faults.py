"""Real faults: bounded, on loopback or in mounts and cgroups of their own, and cleaned up."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.cli import wait_for

MIB = 2**20
SPIN = "while True: sum(range(10**5))"


class Lab(ExitStack):
    def __init__(self, seconds=90):
        super().__init__()
        self.seconds = seconds
        # Not under pytest's folder, which other users can't enter.
        self.folder = Path(tempfile.mkdtemp(prefix="firsthand-lab-"))
        self.folder.chmod(0o755)
        self.callback(shutil.rmtree, self.folder)

    def run(self, *command, cgroup=None):
        def enter():
            signal.alarm(self.seconds)  # so that it ends even if the tests are killed
            if cgroup:
                (cgroup / "cgroup.procs").write_text(str(os.getpid()))

        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=enter,
        )
        self.enter_context(process)
        self.callback(self._end, process)
        return process

    def python(self, setup="", then="time.sleep(90)", name="job", cgroup=None):
        """Returns once `setup` has run. What that put in `said` is in the process's `said`."""
        script = self.folder / f"{name}.py"
        head = "import os, socket, time\nsaid = ''\n"
        ready = "\nprint(said, flush=True)\n"
        script.write_text(head + textwrap.dedent(setup) + ready + textwrap.dedent(then))
        process = self.run(sys.executable, "-I", "-S", script, cgroup=cgroup)
        line = process.stdout.readline()
        assert line, "the fault did not start"
        process.said = line.strip()
        return process

    def tmpfs(self, options="size=32m", name="data"):
        mount = self.folder / name
        mount.mkdir()
        return self.mount(mount, options)

    def mount(self, mount, options):
        command = ["mount", "-t", "tmpfs", "-o", options, "firsthand-test", mount]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("mounting a file system needs root")
        self.callback(subprocess.run, ["umount", mount], check=True)
        return mount

    def cgroup(self, controller, v1, v2):
        """A child of this process's own cgroup, with the given files set."""
        own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
        names = next((names for names in own if controller in names.split(",")), "")
        folder = Path("/sys/fs/cgroup", names, own[names].lstrip("/"), self.folder.name)
        try:
            folder.mkdir()
            self.callback(self._remove, folder)
            for name, value in (v1 if names else v2).items():
                (folder / name).write_text(str(value))
        except OSError as error:
            pytest.skip(f"no {controller} cgroup can be made here: {error.strerror}")
        return folder

    def memory_cgroup(self, limit):
        v1 = {"memory.limit_in_bytes": limit, "memory.swappiness": 0}
        return self.cgroup("memory", v1, {"memory.max": limit, "memory.swap.max": 0})

    def tool(self, name, script):
        """A program that stands in for one that can't run here. Returns a PATH that has it."""
        path = self.folder / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("#!/bin/sh\n" + textwrap.dedent(script))
        path.chmod(0o755)
        return f"{path.parent}:{os.environ['PATH']}"

    @staticmethod
    def _end(process):
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    @staticmethod
    def _remove(folder):
        wait_for(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


def fill(path, mebibytes, head=b"", age=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(head.ljust(int(mebibytes * MIB), b"x"))
    if age:
        os.utime(path, (path.stat().st_mtime - age,) * 2)
    return path
