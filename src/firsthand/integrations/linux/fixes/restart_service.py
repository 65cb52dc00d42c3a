"""Restarts a service through its manager."""

import re
import time

from firsthand.actions.interface import ActionError, Check, Facts, Failure, Observation, Operation
from firsthand.actions.ops import RestartService
from firsthand.hosts.action import HostAction, Note, cut_short
from firsthand.hosts.journal import Entry
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.fixes import process_identity
from firsthand.integrations.linux.fixes.service_managers import Service, Supervisor, Systemd

_RESTART_SECONDS, _START_SECONDS = 200, 20
_DENIED = re.compile(r"(?i)access denied|authentication (?:is )?required|password is required")


@linux.action
class RestartAction(HostAction[RestartService]):
    params = RestartService

    def _manager(self, name: str | None) -> Systemd | Supervisor:
        if name == "supervisor":
            return Supervisor(self.ops.supervisorctl)
        return Systemd(self.ops.systemctl)

    def _service(self, params: RestartService) -> Service:
        if service := self._manager(params.manager).service(params.name):
            return service
        raise ActionError(Failure.REFUSED, f"{params.manager} has no service {params.name}.")

    def seconds(self, params: RestartService) -> float:
        return _RESTART_SECONDS + self.ops.settle_seconds

    def canonical(self, params: RestartService) -> RestartService:
        found, findings = [], []
        for manager in [params.manager] if params.manager else ["systemd", "supervisor"]:
            asked = params.model_copy(update={"manager": manager})
            try:
                found.append(asked.model_copy(update={"name": self._service(asked).name}))
            except ActionError as error:
                if not error.failure.is_final:
                    raise
                findings.append(str(error))
        if len(found) > 1:
            findings = [f"Both systemd and supervisor have {params.name}. Name the manager."]
        if len(found) != 1:
            protected = self.protects(params.name, params.name)
            raise ActionError(Failure.REFUSED, protected or " ".join(findings))
        return super().canonical(found[0])

    def describe(self, params: RestartService) -> str:
        through = f" through {params.manager}" if params.manager else ""
        return f"Restart {params.name}{through} on {params.host or 'this host'}"

    def resource(self, params: RestartService) -> str:
        return f"service:{params.manager}:{params.name}"

    def observe(self, op: Operation[RestartService]) -> Observation:
        service = self._service(op.params)
        facts = service.model_dump(mode="json") | {
            "summary": f"{service.name} is {service.state}.",
            "ours": service.pid in process_identity.lineage(),
        }
        return Observation(facts=facts, version=service.instance)

    def objection(self, op: Operation[RestartService]) -> str | None:
        name, facts = op.params.name, op.seen.facts
        if facts["ours"]:
            return f"{name} is protected: this worker runs in it."
        return self.protects(name, name, *facts["names"])

    def act(self, op: Operation[RestartService], note: Note) -> Facts:
        result = self._manager(op.params.manager).restart(op.params.name, _RESTART_SECONDS - 20)
        if result.status and _DENIED.search(result.output) and self._is_untouched(op):
            raise ActionError(Failure.AUTH, f"This user may not restart it: {result.said}")
        return {"ending": result.ending, "finished": result.status is not None}

    def _is_untouched(self, op: Operation[RestartService]) -> bool:
        try:
            now = self._service(op.params)
        except ActionError:
            return False
        return (now.instance, now.state) == (op.seen.facts["instance"], op.seen.facts["state"])

    def check(self, op: Operation[RestartService], entry: Entry) -> Check:
        name, end = op.params.name, time.monotonic() + _START_SECONDS
        while (first := self._service(op.params)).changing and time.monotonic() < end:
            time.sleep(0.25)
        time.sleep(self.ops.settle_seconds if first.up else 0)
        last = self._service(op.params)
        facts = last.model_dump(include={"state", "pid", "instance"})
        started = last.instance != entry.before["instance"]
        finished = entry.state == "done" and entry.facts["finished"]
        if started and first.up and last.up and first.instance == last.instance:
            pid = f" as pid {last.pid}" if last.pid else ""
            reason = f"{name} started anew, and is {last.state}{pid} after "
            check = Check.passed(f"{reason}{self.ops.settle_seconds:g} s.", **facts)
            return check.model_copy(update={"version": last.instance})
        if not finished and (not started or last.changing):
            return cut_short(f"{name} is {last.state}, with no sign of a finished restart")
        if last.up and not started:
            reason = f"{name} still runs as before. The restart {entry.facts['ending']}."
        elif last.up or first.up:
            reason = f"{name} started, but did not stay up. It is {last.state}."
        else:
            reason = f"The restart ran, but left {name} {last.state}."
        return Check.failed(reason, "applied", **facts)
