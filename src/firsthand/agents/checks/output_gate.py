"""The last gate before output: format, secrets, claims bound to evidence, nothing left out."""

from pydantic import Field, ValidationError

from firsthand.actions.interface import Facts
from firsthand.agents.agent import FINISH, Output
from firsthand.agents.evidence import AgentClaim
from firsthand.agents.findings import Category
from firsthand.agents.runtime.needs import ToolSchema
from firsthand.agents.runtime.run import AgentRun, explain, safe
from firsthand.agents.runtime.signatures import schema_of
from firsthand.agents.runtime.state import Draft, Writer
from firsthand.claims.sources import Source
from firsthand.claims.text_claims import check_text
from firsthand.claims.typed_claims import TypedClaim, UnsupportedClaim, check_typed
from firsthand.claims.vocabulary import Vocabulary
from firsthand.core.errors import describe
from firsthand.core.redact import MASK, redact
from firsthand.core.value import Setting
from firsthand.core.verdict import Verdict

_MAX_REQUIREMENTS = 12


class _TypedAgentClaim(TypedClaim):
    subject: str = Field(description="The id or name of a record, or the call's argument.")
    relation: str = Field(description="A key of that record.")
    answers: tuple[str, ...] = ()


class _TextReply(Setting):
    claims: tuple[AgentClaim, ...] = Field(min_length=1, max_length=8)
    unanswered: tuple[str, ...] = Field(
        default=(), description="Ids of requirements that the evidence can't meet."
    )


class _Reply(_TextReply):
    claims: tuple[AgentClaim | _TypedAgentClaim, ...] = Field(min_length=1, max_length=8)  # type: ignore[assignment]


_TEXT_SCHEMA, _SCHEMA = schema_of(_TextReply), schema_of(_Reply)


def finish_tool(output: Output) -> ToolSchema:
    """A reply that has a vocabulary is prose for a customer, so it is offered no typed claims."""
    return ToolSchema(
        name=FINISH,
        description="Give the reply, in the task's language. Each claim may use only the names and "
        "exact numbers of the evidence that it cites.",
        parameters=_SCHEMA if output.vocabulary is None else _TEXT_SCHEMA,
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
        reply = (_Reply if _has_typed_claim(args) else _TextReply).model_validate(args)
    except ValidationError as error:
        _passes(run, "format", "bad_parameter", [f"{FINISH}: {describe(error)}."])
        return None
    checked = [_check_claim(run, claim) for claim in reply.claims]
    claims = tuple(claim for claim, _ in checked)
    unsupported = [fault for _, fault in checked if fault]
    text = " ".join(claim.text.strip() for claim in claims)
    wanted, met = requirements(run), {name for claim in reply.claims for name in claim.answers}
    skipped = [
        f"{name} is neither answered nor listed as unanswered: {requirement}"
        for name, requirement in wanted.items()
        if name not in {*met, *reply.unanswered}
    ]
    passed = [
        _passes(run, "format", "bad_parameter", _misshapen(text, run.agent.output.max_characters)),
        _passes(run, "secrets", "policy_violation", _secrets(text)),
        _passes(run, "claims", "missing_information", unsupported),
        _passes(run, "requirements", "missing_information", skipped),
    ]
    if not all(passed):
        return None
    left = [requirement for name, requirement in wanted.items() if name not in met]
    return _draft(run, text, claims, left, by="model")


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


def _has_typed_claim(args: Facts) -> bool:
    """Otherwise a malformed reply's error names only the fields of a text claim."""
    claims = args.get("claims")
    return isinstance(claims, list) and any(isinstance(c, dict) and "relation" in c for c in claims)


def _check_claim(
    run: AgentRun, given: AgentClaim | _TypedAgentClaim
) -> tuple[AgentClaim, str | None]:
    """The claim as the reply gives it, and what is wrong with it."""
    claim = (
        given
        if isinstance(given, AgentClaim)
        else _worded(given, f"{given.subject} {given.relation} {given.value}.")
    )
    try:
        sources = _sources(run, claim)
        if isinstance(given, _TypedAgentClaim):
            found = check_typed(given, sources[0])
            # A key needn't be a verb, so even a relation is written as a label and its value.
            claim = _worded(given, f"{found.subject}, {found.name}: {found.value}.")
    except UnsupportedClaim as error:
        return claim, str(error)
    allowed = run.agent.output.vocabulary
    if allowed is None and claim is not given:
        return claim, None
    vocabulary = None if allowed is None else Vocabulary().plus(allowed)
    if stray := ", ".join(check_text(claim.text, sources, vocabulary)[:8]):
        return claim, f"The evidence that {claim.text[:80]!r} cites doesn't hold: {stray}."
    return claim, None


def _worded(claim: _TypedAgentClaim, text: str) -> AgentClaim:
    return AgentClaim(text=text, cites=(claim.evidence,), answers=claim.answers)


def _sources(run: AgentRun, claim: AgentClaim) -> list[Source]:
    state, quoted = run.state, repr(claim.text[:80])
    known = {evidence.id: evidence for evidence in state.evidence}
    relied_on = {name for standing in state.conditions for name in standing.cites}
    if not claim.cites:
        raise UnsupportedClaim(f"{quoted} cites no evidence.")
    sources = []
    for name in dict.fromkeys(claim.cites):
        if not (evidence := known.get(name)):
            raise UnsupportedClaim(f"{quoted} cites {name[:20]!r}, which doesn't exist.")
        if name not in relied_on and (why := evidence.objection(run.now)):
            raise UnsupportedClaim(f"{quoted} cites {name}, but {why}.")
        # A user's words show what the user said, and nothing else.
        data = None if evidence.origin == "user" else evidence.data
        # Arguments are the planner's own words, unless a condition has accepted them.
        args = evidence.call.args if name in relied_on else {}
        sources.append(Source.of_data(data, evidence.call.tool, args))
    return sources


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
