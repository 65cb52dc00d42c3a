"""Reloads nginx or HAProxy, after its own test of its config."""

import hashlib
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from firsthand.actions.interface import ActionError, Check, Facts, Failure, Observation, Operation
from firsthand.actions.ops import OnHost
from firsthand.core.text import one_line
from firsthand.diagnosis.report import Hypothesis, Proposal
from firsthand.hosts.action import HostAction, Note, cut_short
from firsthand.hosts.host import Host
from firsthand.hosts.journal import Entry
from firsthand.integrations.http import http
from firsthand.integrations.http.collectors import proxy_process
from firsthand.integrations.http.collectors.proxy_process import ProxyProcess
from firsthand.integrations.http.proxies import haproxy
from firsthand.servers import processes

_TEST_SECONDS, _RELOAD_SECONDS = 30, 20


class ReloadProxy(OnHost):
    """Attributes:
    pid: That of its master process.
    """

    action: ClassVar[str] = "reload_proxy"

    pid: int = Field(gt=1, le=2**22)


@http.fix
def propose(cause: Hypothesis) -> Proposal | None:
    subject = cause.subject.model_dump()
    if cause.kind != "stale_config" or "master" not in subject:
        return None
    return Proposal.of(ReloadProxy(pid=subject["master"]), f"Test and reload {subject['proxy']}")


@http.action
class ReloadAction(HostAction[ReloadProxy]):
    params = ReloadProxy

    def seconds(self, params: ReloadProxy) -> float:
        return _TEST_SECONDS + _RELOAD_SECONDS

    def describe(self, params: ReloadProxy) -> str:
        return f"Reload the proxy with pid {params.pid} on {params.host or 'this host'}"

    def resource(self, params: ReloadProxy) -> str:
        return f"proxy:{params.pid}"

    def observe(self, op: Operation[ReloadProxy]) -> Observation:
        proxy = _find(op.params.pid)
        facts = {
            "summary": f"{proxy.product} will load {proxy.config}, which passes its test. Requests "
            "in flight finish on the old workers.",
            "product": proxy.product,
            "fault": _test(proxy),
            "workers": [row["pid"] for row in proxy.workers],
        }
        return Observation(facts=facts, identity=_identity(proxy))

    def objection(self, op: Operation[ReloadProxy]) -> str | None:
        product = op.seen.facts["product"]
        return op.seen.facts["fault"] or self.protects(product, product, product.lower())

    def act(self, op: Operation[ReloadProxy], note: Note) -> Facts:
        if _identity(proxy := _find(op.params.pid)) != op.seen.identity:
            raise ActionError(Failure.REFUSED, "Its config has changed since it was tested.")
        try:
            os.kill(proxy.pid, signal.SIGHUP if proxy.product == "nginx" else signal.SIGUSR2)
        except OSError as error:
            raise ActionError(Failure.AUTH, f"It can't be signalled: {error.strerror}.") from None
        return {}

    def check(self, op: Operation[ReloadProxy], entry: Entry) -> Check:
        deadline, product = time.monotonic() + _RELOAD_SECONDS, entry.before["product"]
        while time.monotonic() < deadline:
            rows = processes.table(Host()).values()
            workers = {row["pid"] for row in rows if row["ppid"] == op.params.pid}
            if new := sorted(workers - set(entry.before["workers"])):
                return Check.passed(f"{product} has {len(new)} new worker(s).", workers=new)
            time.sleep(0.1)
        if entry.state != "done":
            return cut_short(f"{product} has no new worker")
        return Check.failed(
            f"{product} was signalled, but started no worker. See its log.", "applied"
        )


def _find(pid: int) -> ProxyProcess:
    rows = processes.table(host := Host())
    if pid not in proxy_process.masters(rows):
        raise ActionError(Failure.REFUSED, f"pid {pid} is not the master of an nginx or HAProxy.")
    return proxy_process.read(host, rows, pid)


def _identity(proxy: ProxyProcess) -> str:
    """What was approved is this config, in this program."""
    return hashlib.sha256(repr([proxy.arguments, sorted(proxy.files.items())]).encode()).hexdigest()


def _test(proxy: ProxyProcess) -> str | None:
    folder, environment = Path(f"/proc/{proxy.pid}"), {}
    if proxy.product == "nginx":
        has_prefix = " -p" in " ".join(proxy.arguments)
        options = ["-t", "-c", proxy.config, *["-p", proxy.prefix] * has_prefix]
    elif len(proxy.pids) == 1:
        return "HAProxy has no master process (-W), so it can't be reloaded by a signal."
    else:
        options = ["-c", *(w for path in haproxy.configs_of(proxy.arguments) for w in ("-f", path))]
    try:
        if proxy.product == "HAProxy":  # its config may use its variables
            pairs = (folder / "environ").read_text(errors="replace").split("\0")
            given = (pair for pair in pairs if not pair.startswith("HAPROXY_MWORKER"))
            environment = dict(pair.split("=", 1) for pair in given if "=" in pair[1:])
        # As its own user, since anyone can start a program of that name.
        is_root = os.geteuid() == 0
        done = subprocess.run(
            [proxy.product.lower(), *options],
            executable=os.readlink(folder / "exe").removesuffix(" (deleted)"),
            cwd=os.readlink(folder / "cwd"),
            env=environment,
            user=_id_of(folder, "Uid") if is_root else None,
            group=_id_of(folder, "Gid") if is_root else None,
            extra_groups=[] if is_root else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TEST_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"Its config can't be tested: {error}."
    said = one_line((done.stderr + done.stdout).decode(errors="replace").strip(), 300)
    return f"Its config fails its test: {said}" if done.returncode else None


def _id_of(folder: Path, name: str) -> int:
    """The folder's owner won't do: that is root for a process that can't be dumped."""
    return int((folder / "status").read_text().partition(f"\n{name}:")[2].split()[0])
