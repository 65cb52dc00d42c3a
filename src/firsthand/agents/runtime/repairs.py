"""Carries out what a blocking finding asks for, and decides what follows a tool's failure."""

from dataclasses import replace
from datetime import timedelta

from firsthand.actions.interface import Failure
from firsthand.agents.evidence import Call
from firsthand.agents.findings import Finding, Repair, blocking
from firsthand.agents.runtime import evidence_store
from firsthand.agents.runtime.needs import End
from firsthand.agents.runtime.run import AgentRun, Halt, Spent
from firsthand.agents.runtime.state import Job
from firsthand.agents.tools import Tool
from firsthand.core.stops import Stop
from firsthand.core.times import short

_LONGEST_DELAY = 30
_FIRST_PAUSE = 15


def carry_out(run: AgentRun, findings: list[Finding], job: Job | None = None) -> None:
    """`job` is the read whose result they are about."""
    findings = [finding for finding in blocking(findings) if finding.repair != "approval"]
    stop_if_critical(run, findings)
    for finding in findings:
        if finding.repair == "stop":
            raise Spent(finding.by, finding.message)
    for finding in findings:
        if finding.call:
            queue_once(run, finding.call)
        elif finding.category not in ("tool_failure", "contradiction"):
            continue  # the call is refused or the stage held, and the planner is told why
        elif job:
            return recover(run, job, finding.message, finding.repair, finding)
        else:
            _look_again(run, finding)
    return None


def stop_if_critical(run: AgentRun, findings: list[Finding]) -> None:
    for finding in findings:
        if finding.severity == "critical" and finding.repair != "stop":
            raise run.fail(finding.message, finding.by, finding.evidence)


def queue_once(run: AgentRun, call: Call, occasion: str = "", fallback: bool = False) -> bool:
    """A repair that changed nothing is not made again."""
    state = run.state
    mark = call.signature + (occasion or run.position().state)
    if mark in state.repaired or any(job.call == call for job in state.queue):
        return False
    state.repaired = [*state.repaired[-199:], mark]
    state.queue.append(Job(call=call, fallback=fallback))
    return True


def _look_again(run: AgentRun, finding: Finding) -> None:
    for evidence in [e for e in run.state.evidence if e.id in finding.evidence]:
        tool = run.agent.moves.get(evidence.call.tool)
        if not tool or evidence.origin == "action" or evidence.objection(run.now):
            continue
        if finding.repair == "degrade":
            run.state.withdrawn.append(tool.name)
        else:
            switch = finding.repair == "switch" and isinstance(tool, Tool) and bool(tool.fallback)
            if not queue_once(run, evidence.call, evidence.content, switch):
                continue
        evidence_store.amend(run, evidence, void=f"{finding.by} doubted it")


def failed(run: AgentRun, job: Job, failure: Failure, message: str) -> None:
    """The class of the error alone decides."""
    tool = run.agent.reads[job.call.tool]
    message = f"{tool.name} failed ({failure}): {message}"
    if failure is Failure.BAD_PARAMETER:
        run.object("tool", "bad_parameter", message)
    elif failure is Failure.REFUSED and (job.fallback or not tool.fallback):
        run.state.refused[job.call.signature] = message
        run.object("tool", "policy_violation", message)
    else:
        recover(run, job, message, "switch" if failure.is_final else "retry")


def recover(
    run: AgentRun, job: Job, message: str, first: Repair, cause: Finding | None = None
) -> None:
    """Retry, else switch, else degrade, else pause: from `first` on, the first that is possible."""
    state, tool = run.state, run.agent.reads[job.call.tool]
    if first in ("retry", "confirm") and job.tries < state.budget.max_retries:
        repair: Repair = "retry"
        delay = 0 if first == "confirm" else retry_delay(run, job.tries + 1)
        state.queue.insert(
            0, Job(**dict(job) | {"tries": job.tries + 1, "delay": delay, "held": []})
        )
    elif first != "degrade" and tool.fallback and not job.fallback:
        repair = "switch"
        state.queue.insert(0, Job(call=job.call, fallback=True))
    elif first == "degrade" or tool.optional:
        repair = "degrade"
        state.withdrawn.append(tool.name)
    else:
        if not cause:
            run.object("tool", "tool_failure", message)
        state.queue.insert(0, Job(call=job.call, tries=state.budget.max_retries))
        raise outage(run, message, f"tool {tool.name}", cause.evidence if cause else ())
    if not cause or repair != "retry":
        run.object("tool", "tool_failure", message, repair=repair)


def retry_delay(run: AgentRun, tries: int) -> float:
    spent = run.state.spent
    run.state.spent = replace(spent, retries=max(spent.retries, tries))
    return float(min(_LONGEST_DELAY, 2 ** min(tries - 1, 10)))


def outage(run: AgentRun, reason: str, by: str, cites: tuple[str, ...] = ()) -> Halt:
    """UNKNOWN: it asks again with back-off until the grace period is over."""
    state, now = run.state, run.now
    state.down_since = since = state.down_since or now
    end = since + timedelta(minutes=run.terms.settings.grace_minutes)
    known = End(status=Stop.UNKNOWN, reason=reason, why=run.decider(by, cites))
    if now >= end:
        return Halt(known.model_copy(update={"needs": "Mend that, and start the task again."}))
    wakes_at = min(end, now + max(now - since, timedelta(seconds=_FIRST_PAUSE)))
    needs = f"It tries again by itself until {short(end)}."
    return Halt(known.model_copy(update={"needs": needs, "wakes_at": wakes_at, "expires_at": end}))
