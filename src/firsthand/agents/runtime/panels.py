"""snapshot → all checks and critics at once → snapshot again → one derived fact"""

from firsthand.actions.interface import Failure
from firsthand.agents.checks import critics
from firsthand.agents.evidence import AgentEvidence, Call, compact
from firsthand.agents.findings import Judgement
from firsthand.agents.runtime import evidence_store, repairs
from firsthand.agents.runtime.needs import Outcome, Read, Work
from firsthand.agents.runtime.run import AgentRun, explain, safe
from firsthand.agents.runtime.state import Job
from firsthand.agents.tools import Panel, Tool
from firsthand.core.redact import MASK
from firsthand.core.verdict import Verdict


def start(run: AgentRun, panel: Panel, job: Job) -> Work:
    run.pay(panel.cost + sum(check.cost for check in panel.checks), job.delay)
    run.state.awaiting = "snapshot"
    return Work(delay=job.delay, reads=(Read(call=job.call, seconds=run.seconds(panel.seconds)),))


def take_snapshot(run: AgentRun, job: Job, outcome: Outcome) -> Work | None:
    panel, [result] = _panel(run, job), outcome.results
    if result.failure:
        repairs.failed(run, job, result.failure, result.message)
        return None
    if not isinstance(result.data, dict):
        repairs.failed(run, job, Failure.UNREADABLE, "A snapshot must be an object.")
        return None
    source = Call(tool=f"{panel.name}.snapshot", args=job.call.args)
    job.held = [
        snapshot := evidence_store.observe(
            run, source, result.data, "environment", "tool", panel.expires
        )
    ]
    evidence_store.outdate(run, snapshot.signature, snapshot.content)
    reads = [
        Read(call=_on(snapshot, check), seconds=run.seconds(check.seconds))
        for check in panel.checks
    ]
    stage = run.agent.plan[run.agent.stage_of(panel)].name
    _, due = critics.consult(run, panel.critics, "stage", source.signature, snapshot.content, stage)
    run.state.awaiting = "checks"
    return Work(reads=tuple(reads), prompts=critics.request(run, due, job.held))


def _on(snapshot: AgentEvidence, check: Tool) -> Call:
    takes = check.signature.schema["properties"]
    return Call(tool=check.name, args={k: v for k, v in snapshot.data.items() if k in takes})


def take_checks(run: AgentRun, job: Job, outcome: Outcome) -> Work | None:
    panel, snapshot = _panel(run, job), job.held[0]
    basis = {snapshot.signature: snapshot.content}
    found = critics.hear(run, outcome.thoughts)
    down = []
    for check, result in zip(panel.checks, outcome.results, strict=True):
        if result.failure:
            said = Judgement.unknown(f"It failed to run ({result.failure}): {result.message}")
            down += [] if check.optional else [f"{check.name}: {said.reason}"]
        else:
            said = Judgement.model_validate(result.data)
        if said.verdict is Verdict.PASS and MASK in compact(_on(snapshot, check).args):
            said = Judgement.unknown("It saw the snapshot with a secret masked, and not as it is.")
        run.checked(f"check {check.name}", said.verdict, safe(said.reason))
        data = {
            "verdict": said.verdict.value,
            "reason": safe(said.reason, 2000),
            "version": snapshot.version,
        }
        call = Call(tool=check.name, args=job.call.args)
        job.held.append(
            evidence_store.observe(run, call, data, check.kind, "tool", panel.expires, basis=basis)
        )
    repairs.stop_if_critical(run, found)
    if down:
        evidence_store.set_aside(run, job.held, "a check failed to run")
        repairs.recover(run, job, " ".join(down), "retry")
        return None
    run.state.awaiting = "snapshot again"
    return Work(reads=(Read(call=job.call, seconds=run.seconds(panel.seconds)),))


def take_snapshot_again(run: AgentRun, job: Job, outcome: Outcome) -> None:
    panel, [snapshot, *checks], [result] = _panel(run, job), job.held, outcome.results
    if result.failure:
        evidence_store.set_aside(run, job.held, "its snapshot could not be confirmed")
        return repairs.failed(run, job, result.failure, result.message)
    if result.data != snapshot.data:
        message = f"What {panel.name} checks changed while the checks ran."
        evidence_store.outdate(run, snapshot.signature, "")
        evidence_store.set_aside(run, job.held, "it changed while the checks ran")
        finding = run.object("snapshot", "contradiction", message, evidence=(snapshot.id,))
        return repairs.carry_out(run, [finding], job)
    run.checked("snapshot")
    verdicts = {check.call.tool: Verdict(check.data["verdict"]) for check in checks}
    try:
        verdict = Verdict(panel.rule(verdicts))
    except Exception as error:
        reason = f"The rule of {panel.name} gave no Verdict: {explain(error)}"
        raise run.fail(reason, f"tool {panel.name}", verdict=Verdict.UNKNOWN) from None
    data = {
        "verdict": verdict.value,
        "checks": {name: verdict.value for name, verdict in verdicts.items()},
        "version": snapshot.version,
    }
    basis = {evidence.signature: evidence.content for evidence in job.held}
    combined = evidence_store.observe(
        run, job.call, data, "derived", "tool", panel.expires, basis=basis
    )
    for evidence in (*job.held, combined):
        evidence_store.accept(run, evidence)
    run.state.down_since = None
    return None


def _panel(run: AgentRun, job: Job) -> Panel:
    panel = run.agent.moves[job.call.tool]
    assert isinstance(panel, Panel)
    return panel
