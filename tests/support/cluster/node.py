"""The node as a machine: its namespaces, and the processes in them."""

import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from support.cluster.addresses import NODE, NODE_IP, PODS, SERVICES
from support.cluster.programs import ENVIRONMENT, NAMESPACES

# nsenter joins a cgroup namespace, but not its cgroups.
_JOIN_CGROUPS = 'for procs in /sys/fs/cgroup/*/cgroup.procs; do echo 0 >"$procs"; done; exec "$@"'


def _script(name):
    return [sys.executable, "-I", Path(__file__).with_name(name)]


def output_of(command, environment, stdin=""):
    command = list(map(str, command))
    done = subprocess.run(
        command, env=environment, input=stdin, capture_output=True, text=True, timeout=600
    )
    if done.returncode:
        raise CommandFailed(f"{done.stderr or done.stdout}from: {' '.join(command)}")
    return done.stdout


class CommandFailed(Exception):
    pass


class Node:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="firsthand-cluster-"))
        self.logs = self.folder / "logs"
        self.logs.mkdir()
        self.environment = ENVIRONMENT | {"HOME": str(self.folder)}
        self._processes = {}
        gateway = f"{NODE_IP}/{PODS.partition('/')[2]}"
        boot = [*_script("boot.py"), self.folder, NODE, gateway, SERVICES]
        self._keeper = subprocess.Popen(
            [*_script("keeper.py"), self.folder, "unshare", *NAMESPACES, "--kill-child", *boot],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # it must outlive a Ctrl-C
        )
        self.pid = self._keeper.stdout.readline().strip()
        if not self.pid:
            self.remove()
            raise CommandFailed("the node did not boot; see standard error")

    def remove(self):
        self._keeper.communicate()
        for process in self._processes.values():
            process.wait()

    def _inside(self, *command):
        enter = ["nsenter", "--target", self.pid, *NAMESPACES]
        return [*enter, "sh", "-c", _JOIN_CGROUPS, "sh", *map(str, command)]

    def run(self, *command, stdin=""):
        """The output of a command on the node, from which pods and Services can be reached."""
        return output_of(self._inside(*command), self.environment, stdin)

    def is_running(self, name):
        return name in self._processes and self._processes[name].poll() is None

    def start(self, name, command, stdin=subprocess.DEVNULL):
        noting_pid = ["sh", "-c", f'echo $$ >/run/{name}.pid; exec "$@"', "sh"]
        with (self.logs / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen(
                self._inside(*noting_pid, *command),
                env=self.environment,
                stdin=stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self, name, signal):
        if self.is_running(name):
            self.run("sh", "-c", f"kill -{int(signal)} $(cat /run/{name}.pid)")
            self._processes[name].wait(90)

    def forward(self, host, port):
        """A port on the machine's 127.0.0.1 that leads to an address inside the cluster."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            outer = listener.getsockname()[1]
            self.start(f"forward-{outer}", [*_script("forwarder.py"), host, port], listener)
        return outer
