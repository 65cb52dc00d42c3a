"""Runs cases one after another, as pid 1 of new pid, mount, network, IPC and host-name namespaces.

Whatever becomes of it, the kernel ends its processes and drops its mounts and links with it.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accuracy import faults, fixtures  # noqa: F401
from accuracy.cases import Run, stamp
from accuracy.lab import SRV, CantRunHere, Lab, OldProcess, living
from accuracy.registry import FAULTS, Fault
from firsthand import Diagnosis, Settings
from firsthand.core.value import Value
from firsthand.diagnosis import recording
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Host, Unavailable
from firsthand.hosts.ownership import marker
from support import warm
from support.as_nobody import NOBODY, open_up
from support.linux import COLLECTORS

HOST = "web-1"
_TEMPORAL_PORT, _CASE_SECONDS, _FEW_SOCKETS = 7233, 200, 500


class Job(Value):
    cases: list[tuple[str, int]]  # faults and seeds
    folder: Path
    root: bool
    owner: int  # the pid that names the lab's cgroups
    temporal: Path
    programs: Path  # unpacked packages, laid over /usr
    for_baseline: list[tuple[str, int]] = []


def _set_up(job: Job) -> None:
    os.environ.update(PATH="/usr/sbin:/usr/bin:/sbin:/bin", TZ="UTC")
    socket.sethostname(HOST)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    if (job.programs / "usr").is_dir():
        layers = f"ro,lowerdir={job.programs}/usr:/usr"
        subprocess.run(["mount", "-t", "overlay", "-o", layers, "overlay", "/usr"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "home", SRV], check=True)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    if not job.root:
        open_up(job.temporal.parent, job.folder)
    flags = ["--ip", "127.0.0.1", "--port", str(_TEMPORAL_PORT), "--headless", "--log-level=never"]
    os.chdir("/")
    server = subprocess.Popen(
        ["temporal", "server", "start-dev", *flags],
        executable=job.temporal,
        stdout=subprocess.DEVNULL,
        env={"HOME": str(SRV)},
        pass_fds=marker(),
        **({} if job.root else user),
    )
    while not fixtures.answers(_TEMPORAL_PORT):
        if server.poll() is not None:
            sys.exit("The lane's Temporal server did not start.")
        time.sleep(0.1)
    # The first diagnosis pays for what is done only once.
    _firsthand(job, os.defpath, "diagnose", "--alert", "TooManyOpenFiles")


def _firsthand(job: Job, path: str, *arguments: object) -> "subprocess.CompletedProcess[str]":
    environment = {
        "PATH": path,
        "HOME": str(SRV),
        "TEMPORAL_ADDRESS": f"127.0.0.1:{_TEMPORAL_PORT}",
        "TZ": "UTC",
    }
    user = None if job.root else NOBODY
    return warm.run(list(map(str, arguments)), environment, "", 100, user)


def _diagnose(job: Job, lab: Lab, run: Run, folder: Path) -> Run:
    """All that Firsthand gets is the alert, and a config that says where the host's records are."""
    labels = {"alertname": lab.alert, "instance": HOST} | {k: str(v) for k, v in lab.labels.items()}
    alert = {"status": "firing", "labels": labels, "startsAt": stamp(time.time() - lab.fired_ago)}
    (SRV / "alert.json").write_text(json.dumps({"version": "4", "alerts": [alert]}))
    (SRV / "firsthand.toml").write_text(config := "\n".join(lab.config))
    (recorded := SRV / "recording").mkdir()
    recorded.chmod(0o777)
    for pid in lab.cues:
        os.kill(pid, signal.SIGUSR1)
    options = ["--json", "--record", recorded, "--config", SRV / "firsthand.toml"]
    start = time.monotonic()
    done = _firsthand(job, lab.path, "diagnose", SRV / "alert.json", *options)
    seconds = time.monotonic() - start
    if done.returncode not in (0, 3):
        raise RuntimeError(f"{run.name}: firsthand exited with {done.returncode}: {done.stderr}")
    shutil.copytree(recorded, folder / "recording")
    report = json.loads(done.stdout)
    if (run.fault, run.seed) in job.for_baseline:
        _record_the_rest(lab, Diagnosis.model_validate(report), folder)
    return run.model_copy(update={"report": report, "seconds": seconds, "config": config})


def _record_the_rest(lab: Lab, report: Diagnosis, folder: Path) -> None:
    """The baseline may call any collector, not only those that Firsthand chose."""
    assert report.window
    pids = tuple(h.subject.pid for h in report.hypotheses if h.subject.pid)
    focus = Focus(pids=pids, mount=report.alert.label("mountpoint"))
    request = Request(report.alert, report.window, focus, Settings.load(SRV / "firsthand.toml"))

    def collect(name: str) -> Capture:
        try:
            return Capture.of(name, COLLECTORS[name](Host(), request))
        except Unavailable as error:
            return Capture.failed(name, str(error))

    shutil.copytree(folder / "recording", tools := folder / "tools")
    path, os.environ["PATH"] = os.environ["PATH"], lab.path
    with ThreadPoolExecutor(len(COLLECTORS)) as pool:
        rest = list(pool.map(collect, COLLECTORS.keys() - recording.collectors(tools)))
    os.environ["PATH"] = path
    recording.save(tools, recording.load_manifest(tools), rest)


def _wait_for_closed_sockets() -> None:
    """They outlast their process by a minute, and a flood of them would be the next case's too."""
    while int(re.findall(r" tw (\d+)", Path("/proc/net/sockstat").read_text())[0]) > _FEW_SOCKETS:
        time.sleep(1)


def _run(job: Job, fault: Fault, seed: int, old_process: OldProcess | None) -> None:
    run = Run(fault=fault.name, seed=seed, trap=fault.trap)
    folder, keep = job.folder / run.name, living() - {old_process.shell.pid if old_process else 0}
    shutil.rmtree(folder, ignore_errors=True)
    signal.alarm(_CASE_SECONDS)
    if fault.kind == "network":
        _wait_for_closed_sockets()
    with Lab(fault.kind, run.name, job.owner, old_process) as lab:
        try:
            lab.prepare()
            fixtures.bystanders(lab)
            run = run.model_copy(update={"truth": fault.cause(lab)})
            time.sleep(0.3)
            run = _diagnose(job, lab, run, folder)
        except CantRunHere as error:
            run = run.model_copy(update={"skipped": str(error)})
        finally:
            lab.end(keep)
    run.save(folder)
    print(folder, flush=True)


def main() -> None:
    if os.getpid() != 1:
        sys.exit("A lane needs namespaces of its own. Run `make accuracy`.")
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"A case took over {_CASE_SECONDS} s."))
    signal.alarm(_CASE_SECONDS)
    job = Job.model_validate_json(sys.stdin.read())
    cases = sorted(job.cases, key=lambda case: FAULTS[case[0]].old)
    old_processes = {case: OldProcess() for case in cases if FAULTS[case[0]].old}
    _set_up(job)
    for name, seed in cases:
        _run(job, FAULTS[name], seed, old_processes.get((name, seed)))


if __name__ == "__main__":
    main()
