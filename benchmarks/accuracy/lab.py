"""One case's host: its processes, mounts and cgroups, all drawn from a seed."""

import inspect
import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from accuracy import cgroups, workloads
from accuracy.cases import stamp
from accuracy.names import ALERTS, PLACES, SERVICES

MIB, CPUS = 2**20, os.cpu_count() or 1
SRV, LOGS = Path("/srv"), Path("/var/log")
_COVERED = (SRV, LOGS, Path("/etc/cron.d"), Path("/var/spool/cron"))
_OLD = 70  # seconds


class CantRunHere(Exception):
    pass


class Started(NamedTuple):
    pid: int
    name: str
    said: Any = None


class OldProcess:
    """A shell that waits to become a case's process, which then has its start time."""

    def __init__(self) -> None:
        self.born = time.time()
        self.shell = subprocess.Popen(["sh"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def become(self, command: list[str]) -> "subprocess.Popen[bytes]":
        time.sleep(max(0, self.born + _OLD - time.time()))
        assert self.shell.stdin
        with self.shell.stdin as stdin:
            stdin.write(f"exec {shlex.join(command)}\n".encode())
        return self.shell


class Lab(ExitStack):
    """Runs only inside a lane, whose namespaces hold all that it makes."""

    def __init__(self, kind: str, seed: str, owner: int, old_process: OldProcess | None) -> None:
        super().__init__()
        self.random = random.Random(seed)
        self.alert = self.random.choice(ALERTS[kind])
        self.labels: dict[str, Any] = {}
        self.fired_ago = 0.0
        self.path = f"{SRV}/tools:/usr/sbin:/usr/bin"  # the diagnosis's PATH
        # One busy core is a symptom on a machine of any size.
        threshold = max(2, 80 / CPUS)
        self.config = [
            f'logs = ["{LOGS}/*.log"]\ndeploys = "{SRV}/deploys.jsonl"',
            f"[thresholds]\ncpu = {threshold:g}",
        ]
        self.cues: list[int] = []  # processes that are told when the diagnosis starts
        self._owner, self._old_process = owner, old_process
        self._names = self.random.sample(SERVICES, len(SERVICES))
        self._ports = self.random.sample(range(8000, 20000), 20)
        self._processes: list[subprocess.Popen[bytes]] = []

    def prepare(self) -> None:
        for folder in filter(Path.is_dir, _COVERED):
            self.mount(folder, "-t", "tmpfs", "-o", "size=2g,mode=755", "tmpfs")
        (SRV / "bin").mkdir()
        (SRV / "bin/python3").symlink_to(Path(sys.executable).resolve())
        self.deploy(self.name(), time.time() - self.random.uniform(3, 40) * 3600)

    def name(self) -> str:
        return self._names.pop()

    def port(self) -> int:
        return self._ports.pop()

    def need(self, *programs: str) -> None:
        if absent := [name for name in programs if not shutil.which(name)]:
            raise CantRunHere(f"{absent[0]} is not installed")

    def call(self, *command: Any, stdin: str = "") -> str:
        self.need(command[0])
        done = subprocess.run(
            list(map(str, command)), input=stdin, capture_output=True, text=True, timeout=60
        )
        if done.returncode:
            raise CantRunHere(f"{command[0]} failed: {done.stderr.strip()[:200]}")
        return done.stdout

    def start(self, *command: Any, cgroup: Path | None = None, **more: Any) -> Started:
        self.need(str(command[0]))
        return Started(self._spawn(command, cgroup, **more).pid, Path(command[0]).name)

    def script(self, name: str, text: str, folder: str = "bin") -> Path:
        path = SRV / folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def program(self, work: Callable[..., Iterator[Any]], name: str, *arguments: Any) -> Path:
        """A program that does `work`. Neither its name nor its command line says what that is."""
        plain = [str(a) if isinstance(a, Path) else a for a in arguments]
        source = f"{inspect.getsource(workloads)}\nmain({work.__name__}(*{plain!r}))\n"
        return self.script(name, f"#!{SRV}/bin/python3 -IS\n{source}")

    def run(
        self,
        work: Callable[..., Iterator[Any]],
        *arguments: Any,
        name: str | None = None,
        cgroup: Path | None = None,
        old: bool = False,
    ) -> Started:
        """Returns once the workload says that it is under way."""
        name = name or self.name()
        command = [str(self.program(work, name, *arguments))]
        if old:
            assert self._old_process
            self._processes.append(process := self._old_process.become(command))
        else:
            process = self._spawn(command, cgroup, stdout=subprocess.PIPE)
        assert process.stdout
        if not (line := process.stdout.readline()):
            raise CantRunHere(f"the workload {work.__name__} could not start")
        return Started(process.pid, name, json.loads(line))

    def _spawn(self, command: Any, cgroup: Path | None, **more: Any) -> "subprocess.Popen[bytes]":
        def enter() -> None:
            if cgroup:
                (cgroup / "cgroup.procs").write_text("0")

        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = subprocess.Popen(
            list(map(str, command)), preexec_fn=enter, start_new_session=True, **quiet | more
        )
        self._processes.append(process)
        return process

    def wait(self, started: Started) -> int:
        process = next(p for p in self._processes if p.pid == started.pid)
        self.until(lambda: process.poll() is not None)
        return process.returncode

    def until(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + 30
        while not condition():
            if time.monotonic() > deadline:
                raise CantRunHere("the fault did not come about in 30 s")
            time.sleep(0.05)

    def family(self, pid: int) -> list[int]:
        """A process and its descendants."""
        listed = (file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
        return [pid, *(p for text in listed for c in text.split() for p in self.family(int(c)))]

    def end(self, keep: set[int]) -> None:
        """Ends all else in the lane's pid namespace, where the lane has started every process."""
        assert os.getpid() == 1
        while others := living() - keep:
            for pid in others:
                with suppress(ProcessLookupError, ChildProcessError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, os.WNOHANG)
            time.sleep(0.01)
        for process in self._processes:
            process.__exit__(None, None, None)

    def mount(self, folder: Path, *arguments: Any) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        self.call("mount", *arguments, folder)
        self.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
        return folder

    def volume(self, mebibytes: int, inodes: int = 4096, ext4: bool | None = None) -> Path:
        """A file system in memory: tmpfs, or ext4 on a loop device."""
        folder = SRV / f"{self.random.choice(PLACES)}{self.random.randrange(100)}"
        while folder.exists():
            folder = folder.with_name(f"{folder.name}a")
        if not (self.random.random() < 0.5 if ext4 is None else ext4):
            options = f"size={mebibytes}m,nr_inodes={inodes},mode=755"
            return self.mount(folder, "-t", "tmpfs", "-o", options, "tmpfs")
        image = SRV / f".{folder.name}.img"
        self.call("fallocate", "-l", f"{mebibytes}M", image)
        options = ["-m0", "-b4096", "-N", inodes, "-O", "^has_journal", "-E", "nodiscard"]
        self.call("mkfs.ext4", "-q", *options, image)
        return self.mount(folder, "-o", "loop", image)

    def cgroup(self, name: str, *, memory: int = 0, cores: float = 0) -> Path:
        """A unit's cgroup, with a limit in MiB or in cores."""
        limit, quota = memory * MIB, int(cores * 100_000)
        v1 = {"memory.limit_in_bytes": limit, "memory.swappiness": 0}
        v2 = {"memory.max": str(limit), "memory.swap.max": "0"}
        if cores:
            v1, v2 = {"cpu.cfs_quota_us": quota}, {"cpu.max": f"{quota} 100000"}
        # The kernel log outlasts a case, so no two may share a cgroup's name.
        unit = f"{name}@{os.urandom(3).hex()}.service"
        try:
            return cgroups.make(self._owner, unit, "cpu" if cores else "memory", v1, v2)
        except OSError as error:
            raise CantRunHere(f"no cgroup can be made: {error.strerror}") from None

    def deploy(self, service: str, at: float) -> str:
        version = ".".join(str(self.random.randrange(20)) for _ in range(3))
        with (SRV / "deploys.jsonl").open("a") as file:
            print(
                json.dumps({"time": stamp(at), "service": service, "version": version}), file=file
            )
        return f"{service} {version}"


def living() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdecimal()}
