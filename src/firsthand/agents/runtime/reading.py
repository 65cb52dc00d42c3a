"""A read-only tool's call, and the reflection on its result."""

from firsthand.agents.checks import critics, rules
from firsthand.agents.findings import Finding
from firsthand.agents.runtime import evidence_store, progress, repairs
from firsthand.agents.runtime.needs import Outcome, Read, Work
from firsthand.agents.runtime.run import AgentRun
from firsthand.agents.runtime.state import Due, Job
from firsthand.agents.tools import Tool


def start(run: AgentRun, tool: Tool, job: Job) -> Work:
    called = tool.fallback if job.fallback and tool.fallback else tool
    delay = max(job.delay, progress.poll_delay(run, tool, job.call))
    run.pay(called.cost, delay)
    run.state.awaiting = "read"
    read = Read(call=job.call, fallback=job.fallback, seconds=run.seconds(called.seconds))
    return Work(delay=delay, reads=(read,))


def take(run: AgentRun, job: Job, outcome: Outcome) -> Work | None:
    tool, [result] = run.agent.reads[job.call.tool], outcome.results
    if result.failure:
        repairs.failed(run, job, result.failure, result.message)
        return None
    via = tool.fallback if job.fallback else None
    evidence = evidence_store.observe(
        run, job.call, result.data, (via or tool).kind, "tool", tool.expires, via=via and via.name
    )
    job.held = [evidence]
    found = rules.apply(run, "postcondition", tool.post, "step", call=job.call, result=evidence)
    due = [
        Due(name=f"step/{tool.name}/{critic.name}", critic=critic, grain="step", subject="")
        for critic in critics.models(tool.post)
    ]
    if not rules.escalate(run, found, run.agent.stage_of(tool)) and (
        asked := critics.request(run, due, job.held)
    ):
        run.state.awaiting = "second look"
        return Work(prompts=asked)
    _settle(run, job, found)
    return None


def take_second_look(run: AgentRun, job: Job, outcome: Outcome) -> None:
    _settle(run, job, critics.hear(run, outcome.thoughts))


def _settle(run: AgentRun, job: Job, found: list[Finding]) -> None:
    state, tool, [evidence] = run.state, run.agent.reads[job.call.tool], job.held
    if against := rules.escalate(run, found, run.agent.stage_of(tool)):
        evidence_store.set_aside(run, [evidence], f"{against[0].by} refused it")
        return repairs.carry_out(run, against, job)
    try:
        state.polled = bool(tool.pending and tool.pending(evidence.data))
    except Exception:
        state.polled = False
    state.down_since = None
    return evidence_store.accept(run, evidence, state.polled)
