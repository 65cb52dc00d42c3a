"""The last gate before output: format, secrets, claims bound to evidence, nothing left out."""

from pydantic import Field, ValidationError

from firsthand.actions.interface import Facts
from firsthand.agents.agent import FINISH, Output
from firsthand.agents.checks import binding
from firsthand.agents.evidence import AgentClaim
from firsthand.agents.findings import Category
from firsthand.agents.runtime.needs import ToolSchema
from firsthand.agents.runtime.run import AgentRun, explain, safe
from firsthand.agents.runtime.signatures import schema_of
from firsthand.agents.runtime.state import Draft, Writer
from firsthand.core.errors import describe
from firsthand.core.redact import MASK, redact
from firsthand.core.value import Setting
from firsthand.core.verdict import Verdict

_MAX_REQUIREMENTS = 12


class _Reply(Setting):
    claims: tuple[AgentClaim, ...] = Field(min_length=1, max_length=8)
    unanswered: tuple[str, ...] = Field(
        default=(), description="Ids of requirements that the evidence can't meet."
    )


OFFER = ToolSchema(
    name=FINISH,
    description="Give the reply, in the task's language. Each claim may use only the names and "
    "exact numbers of the evidence that it cites.",
    parameters=schema_of(_Reply),
)


def requirements(run: AgentRun) -> dict[str, str]:
    try:
        found = list(dict.fromkeys(run.agent.output.requirements(run.context())))
    except Exception as error:
        reason = f"The reply's requirements could not be listed: {explain(error)}"
        raise run.fail(reason, "output", verdict=Verdict.UNKNOWN) from None
    found[_MAX_REQUIREMENTS - 1 :] = filter(None, [" ".join(found[_MAX_REQUIREMENTS - 1 :])])
    return {f"R{number}": safe(text, 300) for number, text in enumerate(found, 1)}


def check(run: AgentRun, args: Facts) -> Draft | None:
    """The model's reply, if it passes."""
    try:
        reply = _Reply.model_validate(args)
    except ValidationError as error:
        _passes(run, "format", "bad_parameter", [f"{FINISH}: {describe(error)}."])
        return None
    text = " ".join(claim.text.strip() for claim in reply.claims)
    wanted, met = requirements(run), {name for claim in reply.claims for name in claim.answers}
    skipped = [
        f"{name} is neither answered nor listed as unanswered: {requirement}"
        for name, requirement in wanted.items()
        if name not in {*met, *reply.unanswered}
    ]
    unbound = [fault for claim in reply.claims for fault in _unbound(run, claim)]
    passed = [
        _passes(run, "format", "bad_parameter", _misshapen(text, run.agent.output.max_characters)),
        _passes(run, "secrets", "policy_violation", _secrets(text)),
        _passes(run, "claims", "missing_information", unbound),
        _passes(run, "requirements", "missing_information", skipped),
    ]
    if not all(passed):
        return None
    left = [requirement for name, requirement in wanted.items() if name not in met]
    return _draft(run, text, reply.claims, left, by="model")


def _passes(run: AgentRun, name: str, category: Category, faults: list[str]) -> bool:
    run.checked(f"gate {name}")
    for message in faults[:4]:
        run.object(f"gate {name}", category, message, grain="task")
    return not faults


def _misshapen(text: str, most: int) -> list[str]:
    plain = 0 < len(text.strip()) <= most and text.isprintable()
    return [] if plain else [f"The reply must be one paragraph of 1 to {most} characters."]


def _secrets(text: str) -> list[str]:
    """What a model says has been redacted on its way here, so a mask shows one too."""
    return ["The reply holds a secret."] if MASK in redact(text) else []


def _unbound(run: AgentRun, claim: AgentClaim) -> list[str]:
    state, quoted = run.state, repr(claim.text[:80])
    known = {evidence.id: evidence for evidence in state.evidence}
    relied_on = {name for standing in state.conditions for name in standing.cites}
    if not claim.cites:
        return [f"{quoted} cites no evidence."]
    for name in claim.cites:
        if name not in known:
            return [f"{quoted} cites {name[:20]!r}, which doesn't exist."]
        if name not in relied_on and (why := known[name].objection(run.now)):
            return [f"{quoted} cites {name}, but {why}."]
    # A user's words show what the user said, and nothing else.
    sources = [known[name].data for name in claim.cites if known[name].origin != "user"]
    # Arguments are the planner's own words, unless a condition has accepted them.
    sources += [list(known[name].call.args.values()) for name in claim.cites if name in relied_on]
    if strange := binding.unbound(claim.text, sources, run.agent.output.vocabulary):
        return [f"The evidence that {quoted} cites doesn't hold: {', '.join(strange[:8])}."]
    return []


def write(run: AgentRun) -> Draft:
    """The reply from code, which needs no model."""
    state, output, context = run.state, run.agent.output, run.context()
    last = [c for c in state.conditions if c.stage == run.agent.plan[-1].name]
    text, cites = " ".join(c.reason for c in last), [name for c in last for name in c.cites]
    if output.write:
        try:
            text, cites = output.write(context), list(context.read)
        except Exception as error:
            _unwritten(run, error)
    claim = AgentClaim(
        text=safe(text, output.max_characters) or "Done.", cites=tuple(dict.fromkeys(cites))
    )
    return _draft(run, claim.text, (claim,), list(requirements(run).values()), by="code")


def _draft(
    run: AgentRun, text: str, claims: tuple[AgentClaim, ...], left: list[str], by: Writer
) -> Draft:
    try:
        gaps = [safe(run.agent.output.gap(run.context(), requirement)) for requirement in left]
    except Exception as error:
        _unwritten(run, error)
        gaps = [Output().gap(run.context(), requirement) for requirement in left]
    return Draft(text=" ".join([text, *gaps]), claims=claims, unanswered=tuple(left), by=by)


def _unwritten(run: AgentRun, error: Exception) -> None:
    message = f"The agent's own wording failed: {explain(error)}"
    run.object("output", "tool_failure", message, severity="warning", repair="degrade")
