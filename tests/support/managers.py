"""A real supervisord and a real systemd, each with only the services that a test gives it."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import wait_for

_SYSTEMD = Path("/lib/systemd/systemd")
_NEITHER = {"systemctl": ["absent"], "supervisorctl": ["absent"]}  # never the machine's own
_TREES = ("/sys/fs/cgroup/systemd", "/sys/fs/cgroup/unified", "/sys/fs/cgroup")


def _answer(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def supervisor(lab, **programs):
    """Gives the ops settings that reach it."""
    folder, config = lab.folder, lab.folder / "supervisord.conf"
    sections = [
        f"[supervisord]\nnodaemon=true\nsilent=true\nlogfile={folder}/s.log\n"
        f"pidfile={folder}/s.pid\nchildlogdir={folder}",
        f"[unix_http_server]\nfile={folder}/s.sock",
        f"[supervisorctl]\nserverurl=unix://{folder}/s.sock",
        "[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface",
        *(
            f"[program:{name}]\ncommand={command}\nstartsecs=0\nautorestart=false"
            for name, command in programs.items()
        ),
    ]
    config.write_text("\n".join(sections) + "\n")
    daemon = lab.run(sys.executable, "-m", "supervisor.supervisord", "-c", config)
    lab.callback(daemon.wait)
    lab.callback(daemon.terminate)  # its programs are in process groups of their own
    control = [sys.executable, "-m", "supervisor.supervisorctl", "-c", str(config)]
    wait_for(lambda: _answer(*control, "status").count("RUNNING") == len(programs))
    return _NEITHER | {"supervisorctl": control}


def systemd(lab, **services):
    """A user manager in cgroups and a /run of its own, so that it can reach nothing else."""
    if os.geteuid() or not _SYSTEMD.exists() or subprocess.call(["unshare", "-m", "true"]):
        pytest.skip("a systemd of the test's own needs root and the program")
    units, runtime = lab.folder / "units", lab.folder / "run"
    units.mkdir()
    runtime.mkdir(mode=0o700)
    head = "[Unit]\nDefaultDependencies=no\n"
    wants = " ".join(f"{name}.service" for name in services)
    (units / "default.target").write_text(f"{head}Wants={wants}\n")
    for name, command in services.items():
        (units / f"{name}.service").write_text(f"{head}[Service]\nExecStart={command}\n")
    enter = "".join(f"echo $$ > {shlex.quote(str(g))}/cgroup.procs\n" for g in _cgroups(lab))
    script = (
        f"{enter}mount -t tmpfs none /run\nmkdir -p /run/systemd/system\n"
        f"exec env -i HOME={lab.folder} XDG_RUNTIME_DIR={runtime} SYSTEMD_UNIT_PATH={units} "
        f"SYSTEMD_GENERATOR_PATH={runtime}/no SYSTEMD_ENVIRONMENT_GENERATOR_PATH={runtime}/no "
        f"{_SYSTEMD} --user --log-target=null"
    )
    manager = lab.run("unshare", "-m", "sh", "-ec", script)
    control = ["env", f"XDG_RUNTIME_DIR={runtime}", "systemctl", "--user"]
    lab.callback(manager.wait)
    lab.callback(manager.kill)
    lab.callback(_answer, *control, "stop", *services)
    wait_for(
        lambda: _answer(*control, "is-active", *services).split() == ["active"] * len(services)
    )
    return _NEITHER | {"systemctl": control}


def _cgroups(lab):
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    paths = (own.get("name=systemd"), own.get(""), own.get(""))
    for tree, path in zip(_TREES, paths, strict=True):
        if path and Path(f"{tree}{path}", "cgroup.procs").exists():
            group = Path(f"{tree}{path}", lab.folder.name)
            try:
                group.mkdir()
            except OSError as error:
                pytest.skip(f"no cgroup can be made here: {error.strerror}")
            lab.callback(_remove, group)
            yield group


def _remove(group):
    for folder, _, _ in os.walk(group, topdown=False):
        wait_for(lambda folder=folder: not Path(folder, "cgroup.procs").read_text())
        os.rmdir(folder)
