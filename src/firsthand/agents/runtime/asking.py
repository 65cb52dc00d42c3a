"""A question to the user. Its answer holds for what was asked, and for nothing else."""

from datetime import timedelta

from firsthand.actions.request import digest
from firsthand.agents.answers import Answer, agreement
from firsthand.agents.runtime import evidence_store
from firsthand.agents.runtime.needs import Ask, End
from firsthand.agents.runtime.run import AgentRun, Halt, explain, safe
from firsthand.agents.runtime.state import Job
from firsthand.agents.tools import Question
from firsthand.core.stops import Stop


def start(run: AgentRun, tool: Question, job: Job) -> Ask | None:
    state, context = run.state, run.context(call=job.call)
    try:
        job.asked = safe(tool.signature.call(job.call.args, context), 2000)
    except Exception as error:
        run.object("parameters", "bad_parameter", f"{tool.name}: {explain(error)}")
        return None
    run.pay(tool.cost)
    job.basis = {evidence.signature: evidence.content for evidence in context.read.values()}
    state.awaiting = "answer"
    return Ask(
        id=digest(str(state.started), state.spent.steps, job.call.signature, job.asked, length=8),
        text=job.asked,
        expires_at=run.now + timedelta(minutes=run.terms.settings.answer_minutes),
    )


def take(run: AgentRun, job: Job, answer: Answer | None) -> None:
    tool = run.agent.moves[job.call.tool]
    assert isinstance(tool, Question)
    if not answer:
        reason = f"Nobody answered in time: {job.asked}"
        why = run.decider(f"question {tool.name}")
        needs = "Start the task again when the user can answer."
        raise Halt(End(status=Stop.NEEDS_APPROVAL, reason=reason, needs=needs, why=why))
    data = {
        "question": job.asked,
        "answer": answer.text,
        "agrees": agreement(answer.text),
        "by": answer.by,
    }
    evidence_store.accept(
        run,
        evidence_store.observe(
            run, job.call, data, "environment", "user", tool.expires, basis=job.basis
        ),
    )
