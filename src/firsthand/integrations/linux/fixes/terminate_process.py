"""Ends one process."""

import os
import select
import shlex
import signal
import time
from contextlib import suppress

from firsthand.actions.interface import ActionError, Check, Facts, Failure, Observation, Operation
from firsthand.actions.ops import TerminateProcess
from firsthand.core.text import one_line
from firsthand.core.times import from_seconds, short
from firsthand.hosts.action import HostAction, Note, cut_short
from firsthand.hosts.host import Host
from firsthand.hosts.journal import Entry
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.fixes import process_identity
from firsthand.integrations.linux.services import programs_of
from firsthand.parsers import procfs

_START_SLACK = 1.5  # seconds; a start time is typed to the second
_KILL_SECONDS = 10


@linux.action
class TerminateAction(HostAction[TerminateProcess]):
    params = TerminateProcess

    def seconds(self, params: TerminateProcess) -> float:
        return params.grace_seconds + _KILL_SECONDS

    def describe(self, params: TerminateProcess) -> str:
        then = f", then SIGKILL after {params.grace_seconds:g} s" if params.force else ""
        return f"Terminate pid {params.pid} on {params.host or 'this host'} (SIGTERM{then})"

    def resource(self, params: TerminateProcess) -> str:
        return f"process:{params.pid}"

    def observe(self, op: Operation[TerminateProcess]) -> Observation:
        pid = op.params.pid
        born, process = process_identity.birth(pid), process_identity.identity(pid)
        if not born or not process or process_identity.birth(pid) != born:
            return Observation(facts={"gone": True})
        status = procfs.counters(Host().text(f"/proc/{pid}/status") or "")
        line = one_line(process.cmdline or process.command, 200)
        facts = process.model_dump(include={"command", "started", "unit", "own", "supervisor"}) | {
            "summary": f"pid {pid} started at {short(from_seconds(process.started))}: `{line}`.",
            "birth": born,
            "programs": programs_of(process),
            "kernel": "VmSize" not in status,
            "thread_of": status.get("Tgid") if status.get("Tgid", pid) != pid else None,
            "ancestor": pid in process_identity.lineage(),
        }
        return Observation(facts=facts, version=born, identity=born)

    def objection(self, op: Operation[TerminateProcess]) -> str | None:
        pid, started, facts = op.params.pid, op.params.started, op.seen.facts
        if facts.get("gone"):
            return f"No process has pid {pid}."
        name = f"pid {pid} ({facts['command']})"
        if started and abs(started.timestamp() - facts["started"]) > _START_SLACK:
            return f"The pid has been reused. {facts['summary']}"
        if pid == 1 or facts["kernel"]:
            return f"{name} is protected: the system needs it."
        if facts["own"] or facts["ancestor"]:
            return f"{name} is protected: it is Firsthand, or Firsthand runs in it."
        if facts["thread_of"]:
            return f"{pid} is a thread of pid {facts['thread_of']}. Name the process."
        if protected := self.protects(name, facts["command"]):
            return protected
        # Only config protects by these: what a user starts from a shell is in ssh.service too.
        more = [facts["unit"], *facts.get("programs", ())]
        if pattern := self.ops.protection(more, built_in=False):
            return f"{name} is protected: its unit or program matches {pattern}."
        if facts["supervisor"]:
            manager, _, service = facts["supervisor"].partition(":")
            command = f"`firsthand act restart_service --param name={shlex.quote(service)}`"
            how = command if service else "it"
            return f"{name} is run by {manager}. Restart it through {how}."
        return None

    def act(self, op: Operation[TerminateProcess], note: Note) -> Facts:
        params = op.params
        try:
            # The descriptor holds on to this process, so no signal can reach a later one.
            fd = os.pidfd_open(params.pid)
        except OSError as error:
            raise _not_sent(params.pid, error) from None
        try:
            if process_identity.birth(params.pid) != op.seen.identity:
                raise ActionError(Failure.REFUSED, f"pid {params.pid} had ended by itself.")
            try:
                signal.pidfd_send_signal(fd, signal.SIGTERM)
            except OSError as error:
                raise _not_sent(params.pid, error) from None
            note({"signal": "SIGTERM"})
            if _ends(fd, params.grace_seconds) or not params.force:
                return {"signal": "SIGTERM"}
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(fd, signal.SIGKILL)
            _ends(fd, _KILL_SECONDS)
            return {"signal": "SIGKILL"}
        finally:
            os.close(fd)

    def check(self, op: Operation[TerminateProcess], entry: Entry) -> Check:
        name = f"pid {op.params.pid} ({entry.before['command']})"
        if process_identity.birth(op.params.pid) != entry.before["birth"]:
            return Check.passed(f"A fresh read of /proc shows that {name} is gone.", **entry.facts)
        if "signal" not in entry.facts:
            return cut_short(f"{name} still runs, so it may or may not have had the signal")
        if entry.state != "done" and time.time() < entry.at + op.params.grace_seconds:
            return Check.unknown(f"{name} got SIGTERM, and may yet end.")
        rest = "" if entry.state == "done" else " The worker was cut short before it could do more."
        reason = f"{name} got {entry.facts['signal']}, and still runs.{rest}"
        return Check.failed(reason, "applied")


def _ends(fd: int, seconds: float) -> bool:
    watch = select.poll()
    watch.register(fd, select.POLLIN)
    return bool(watch.poll(seconds * 1000))


def _not_sent(pid: int, error: OSError) -> ActionError:
    failure = Failure.AUTH if isinstance(error, PermissionError) else Failure.REFUSED
    return ActionError(failure, f"pid {pid} can't be signalled: {error.strerror}.")
