"""A typed claim is one of its evidence's values, and code writes its sentence."""

import json

import pytest
from pydantic import ValidationError

from firsthand import Alert
from firsthand.agents import Agent, Call, Condition, Judgement, Output, Tool
from firsthand.claims.sources import Source
from firsthand.claims.typed_claims import TypedClaim, UnsupportedClaim, check_typed
from firsthand.core.measurement import measurements, relations
from firsthand.diagnosis import prompts
from firsthand.diagnosis.chain import join
from firsthand.diagnosis.claims import Explanation, accept, verify
from firsthand.diagnosis.report import Findings, Hypothesis
from firsthand.diagnosis.targets import Neighbour, Target
from firsthand.extend import Measurement
from support.episodes import Episode
from support.scenes import findings, hog_scene

VALUES = (
    Measurement(subject="pid 42", name="blocks", other="pid 17"),
    Measurement(subject="pid 42", name="CPU use", number=99.2, unit="%"),
    Measurement(subject="pid 17", name="CPU use", number=3, unit="%"),
    Measurement(subject="pid 42", name="memory", number=1.5 * 2**30, unit="B"),
    Measurement(subject="pid 17", name="wait", number=120, unit="s"),
    Measurement(subject="pid 17", name="open descriptors", number=1000),
)


def checked(subject, relation, value, values=VALUES):
    claim = TypedClaim(subject=subject, relation=relation, value=value, evidence="E1")
    return str(check_typed(claim, Source.of_sentence("", values)))


@pytest.mark.parametrize(
    ("claim", "sentence"),
    [
        (("pid 42", "blocks", "pid 17"), "pid 42 blocks pid 17."),
        (("42", "Blocks", 17), "pid 42 blocks pid 17."),
        (("pid 42", "cpu_use", "99 percent"), "pid 42, CPU use: 99.2%."),
        (("pid 42", "memory", "1536 MiB"), "pid 42, memory: 1.5 GiB."),
        (("pid 42", "memory", "1.6 GB"), "pid 42, memory: 1.5 GiB."),
        (("pid 17", "wait", "2 minutes"), "pid 17, wait: 120 s."),
        (("pid 17", "open descriptors", "1,000"), "pid 17, open descriptors: 1000."),
    ],
)
def test_the_sentence_is_written_from_the_evidence(claim, sentence):
    assert checked(*claim) == sentence


@pytest.mark.parametrize(
    "claim",
    [
        ("pid 17", "blocks", "pid 42"),
        ("pid 42", "is blocked by", "pid 17"),
        ("pid 17", "CPU use", "99.2%"),
        ("pid 42", "memory", "99.2%"),
        ("port 42", "CPU use", "99.2%"),
        ("pid 42", "memory", "1.5 MiB"),
        ("pid 42", "memory", "1.5 GiB/s"),
        ("pid 42", "memory", "2 GiB"),
        ("pid 42", "memory", "1.5"),
        ("pid 17", "wait", "120 ms"),
        ("pid 17", "open descriptors", "1001"),
        ("pid 42", "CPU use", "99.2% so kill it"),
        ("", "", ""),
    ],
)
def test_another_subject_relation_value_or_unit_is_refused(claim):
    with pytest.raises(UnsupportedClaim, match=r"E1 doesn't say .* It says pid"):
        checked(*claim)


def test_evidence_with_no_values_asks_for_a_text_claim():
    with pytest.raises(UnsupportedClaim, match="Give a text claim"):
        checked("pid 42", "blocks", "pid 17", values=())


@pytest.mark.parametrize("given", [{}, {"number": 1, "other": "b"}, {"number": float("nan")}])
def test_a_measurement_has_one_finite_value(given):
    with pytest.raises(ValidationError, match="measurement"):
        Measurement(subject="a", name="x", **given)


def with_values(values=VALUES):
    """Findings in which only the cause's key fact has values."""
    found = findings("cpu", *hog_scene())
    key = found.cause.cites[0]
    evidence = [e.model_copy(update={"values": values * (e.id == key)}) for e in found.evidence]
    return found.model_copy(update={"evidence": tuple(evidence)}), key


def explained(found, **claim):
    gaps = [gap.id for gap in found.missing]
    return Explanation(cause="H1", claims=[claim], also_possible=[], gaps=gaps, new_cause=None)


def test_a_diagnosis_reports_a_typed_claim_with_the_trust_of_its_evidence():
    found, key = with_values()
    true = explained(found, subject="pid 42", relation="blocks", value="pid 17", evidence=key)
    assert verify(true, found) == []
    [claim] = accept(true, found)[1]
    assert (claim.text, claim.cites, claim.measurement) == (str(VALUES[0]), (key,), VALUES[0])
    assert claim.trust == {"high": "two_sources", "medium": "one_source"}[found.cause.confidence]
    false = explained(found, subject="pid 17", relation="blocks", value="pid 42", evidence=key)
    assert [fault.check for fault in verify(false, found)] == ["not in the cited evidence"]


def test_the_prompt_offers_typed_claims_only_for_evidence_with_values():
    found, key = with_values()
    question = prompts.explanation(Alert(name="HighCPU"), found, 500)
    typed, _ = question.form["properties"]["claims"]["items"]["anyOf"]
    assert typed["properties"]["evidence"]["enum"] == [key]
    assert (typed["required"], typed["additionalProperties"]) == (list(typed["properties"]), False)
    [shown] = [e["values"] for e in json.loads(question.user)["evidence"] if "values" in e]
    assert [checked(*value) for value in shown] == list(map(str, VALUES))
    plain = prompts.explanation(Alert(name="HighCPU"), with_values(())[0], 500)
    assert "relation" not in json.dumps(plain.form) + plain.system


def locks() -> list[dict]:
    """List the sessions."""
    return [{"pid": 42, "blocks": 17, "age_seconds": 90}, {"pid": 17, "age_seconds": 5}]


def reply_to(claim, output=None):
    def listed(context):
        return Judgement.passed("Listed.") if context.fact("locks") else Judgement.unknown("No.")

    conditions = [Condition("listed", "the locks are listed", listed)]
    agent = Agent(
        "dba", "Look.", tools=[Tool(locks)], conditions=conditions, output=output or Output()
    )
    report = Episode(agent, "locks", Call.of("finish", claims=[claim])).play()
    return report.reply_by, report.reply


def test_an_agent_may_make_a_typed_claim_about_a_tools_json():
    claim = {"subject": "42", "relation": "age_seconds", "value": 90, "evidence": "E1"}
    assert reply_to(claim) == ("model", "pid 42, age seconds: 90 s.")
    assert reply_to(claim | {"subject": "17"}) == ("code", "Listed.")
    assert reply_to(claim | {"evidence": "E9"}) == ("code", "Listed.")
    assert reply_to(claim, Output(vocabulary="thanks")) == ("code", "Listed.")


def test_an_agents_text_claim_may_not_swap_roles():
    assert reply_to({"text": "42 blocks 17.", "cites": ["E1"]}) == ("model", "42 blocks 17.")
    assert reply_to({"text": "17 blocks 42.", "cites": ["E1"]}) == ("code", "Listed.")


def chained():
    """A session that blocks another, because of a CPU hog on the host that it runs on."""
    there, database = findings("cpu", *hog_scene()), Target(type="database", id="orders")
    host = Target(type="host", id="web-1")
    there = there.model_copy(update={"cause": there.cause.model_copy(update={"target": host})})
    facts = {
        "E1": ("9 queries are slow.", ()),
        "E2": ("pid 42 blocks pid 17.", VALUES[:1]),
        "E3": ("orders runs on web-1.", relations("orders", {"runs on": "web-1"})),
        "E4": ("pid 8 holds 3 locks.", measurements("pid 8", {"locks": 3})),
    }
    evidence = [
        there.evidence[0].model_copy(
            update={"id": name, "source": "db", "content": text, "values": tuple(values)}
        )
        for name, (text, values) in facts.items()
    ]
    lead = Hypothesis(
        id="H1",
        kind="blocked",
        summary=facts["E2"][0],
        confidence="medium",
        cites=("E2",),
        verified=True,
        target=database,
        because=Neighbour(target=host, kind="cpu", cites=("E3",)),
    )
    return join(Findings(symptom_cites=("E1",), cause=lead, evidence=evidence), lead, there, None)


def test_a_claim_may_cite_each_link_of_a_chain_and_no_bystander():
    found = chained()
    pack = json.loads(prompts.explanation(Alert(name="Slow"), found, 500).user)
    shown = {entry["id"]: entry.get("values") for entry in pack["evidence"]}
    links = pack["hypotheses"][0]["chain"]
    assert [link["target"] for link in links] == ["database orders", "host web-1"]
    for name in (*links[0]["cites"], links[1]["cites"][0]):
        subject, relation, value = shown[name][0]
        claim = explained(found, subject=subject, relation=relation, value=value, evidence=name)
        assert verify(claim, found) == []

    def failed(text, name):
        answer = explained(found, text=text, cites=[name], trust="one_source")
        return [fault.check for fault in verify(answer, found)]

    assert failed("The cause is that 17 is blocked by 42.", "E2") == []
    assert failed("17 blocks 42.", "E2") == ["not in the cited evidence"]
    assert failed("pid 8 holds 3 locks.", "E4") == ["cites other evidence"]


def test_the_form_keeps_to_what_strict_servers_accept():
    def check(part):
        allowed = "type properties required additionalProperties items enum anyOf minItems maxItems"
        assert set(part) <= set(allowed.split()) and part.get("enum") != []
        if part.get("type") == "object":
            assert part["required"] == list(part["properties"])
            assert part["additionalProperties"] is False
        choices = part.get("anyOf", [])
        first_keys = [one["required"][0] for one in choices if "required" in one]
        assert len(set(first_keys)) == len(first_keys)
        for inner in filter(None, [*part.get("properties", {}).values(), part.get("items")]):
            check(inner)
        for inner in choices:
            check(inner)

    form = prompts.explanation(Alert(name="Slow"), chained(), 500).form
    assert form["type"] == "object" and "anyOf" in form["properties"]["claims"]["items"]
    check(form)
