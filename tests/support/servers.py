"""Real sshd, Prometheus, node_exporter and Alertmanager, on loopback and in a lab's folder."""

import getpass
import json
import random
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress

from support.cli import wait_for
from support.programs import program

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    """Below the kernel's own range, and the embedded server's."""
    while True:
        port = random.SystemRandom().randrange(10000, 20000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def get(url):
    with suppress(OSError), _DIRECT.open(url, timeout=10) as answer:
        return answer.read().decode()
    return ""


def keygen(path):
    subprocess.run([program("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


def _run(lab, name, *arguments):
    log = lab.folder / f"{name}.log"
    return lab.run("sh", "-c", 'exec "$@" >>"$0" 2>&1', log, program(name), *arguments)


class Sshd:
    """Every host named web-* is this machine. `stranger` is too, but its key isn't known."""

    def __init__(self, lab):
        self.folder = folder = lab.folder / "ssh"
        folder.mkdir()
        self.port, self._log = free_port(), lab.folder / "sshd.log"
        self._key, host_key = keygen(folder / "user"), keygen(folder / "host")
        self.force("")
        (folder / "known_hosts").write_text(f"fleet {host_key}\n")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/authorized_keys\nStrictModes no\nUsePAM no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nMaxStartups 200\n"
            f"SetEnv HOME={folder} FIRSTHAND_HOME={folder}/home\n"
        )
        (folder / "config").write_text(
            f"Host web-closed\n Port {free_port()}\nHost web-*\n HostKeyAlias fleet\n"
            f"Host *\n HostName 127.0.0.1\n Port {self.port}\n User {getpass.getuser()}\n"
            f" IdentityFile {folder}/user\n IdentitiesOnly yes\n IdentityAgent none\n"
            f" UserKnownHostsFile {folder}/known_hosts\n GlobalKnownHostsFile /dev/null\n"
            " StrictHostKeyChecking no\n"  # which Firsthand must overrule
        )
        self.process = _run(lab, "sshd", "-D", "-e", "-f", folder / "sshd_config")
        wait_for(lambda: self._log.exists() and "listening" in self._log.read_text())
        self.settings = {
            "command": [program("ssh"), "-F", str(folder / "config")],
            "python": sys.executable,
            "firsthand": [sys.executable, "-m", "firsthand"],
            "connect_seconds": 40,
        }

    def force(self, command):
        options = f'restrict,command="{command}" ' if command else ""
        (self.folder / "authorized_keys").write_text(f"{options}{self._key}\n")

    @property
    def logins(self):
        return self._log.read_text().count("Accepted publickey")

    @property
    def toml(self):
        return "[ssh]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in self.settings.items())


def _web(lab, name, ready, *arguments):
    address = f"127.0.0.1:{free_port()}"
    _run(lab, name, f"--web.listen-address={address}", *arguments)
    wait_for(lambda: get(f"http://{address}{ready}"), 60)
    return f"http://{address}"


def node_exporter(lab):
    collectors = ["cpu", "filesystem", "loadavg", "meminfo", "uname", "diskstats", "netdev"]
    flags = ["--collector.disable-defaults", *(f"--collector.{name}" for name in collectors)]
    return _web(lab, "node_exporter", "/metrics", *flags)


def prometheus(lab, config=None, samples=""):
    """`samples` is OpenMetrics text, which becomes its past."""
    data, file = lab.folder / "tsdb", lab.folder / "prometheus.yml"
    file.write_text(json.dumps(config or {}))
    if samples:
        (past := lab.folder / "past.txt").write_text(samples + "# EOF\n")
        load = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", past, data]
        subprocess.run(load, check=True, capture_output=True)
    flags = [f"--config.file={file}", f"--storage.tsdb.path={data}"]
    return _web(lab, "prometheus", "/-/ready", *flags, "--rules.alert.resend-delay=1s")


def alertmanager(lab, receiver):
    file = lab.folder / "alertmanager.yml"
    timing = {"group_wait": "0s", "group_interval": "1s", "repeat_interval": "2s"}
    route = {"receiver": "it", "group_by": ["alertname"], **timing}
    file.write_text(json.dumps({"route": route, "receivers": [{"name": "it", **receiver}]}))
    flags = [f"--config.file={file}", f"--storage.path={lab.folder}/am"]
    return _web(lab, "alertmanager", "/-/ready", *flags, "--cluster.listen-address=")
