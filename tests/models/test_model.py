"""The model step against a scripted server, through the real client and a real workflow."""

import json

import pytest

from firsthand import Alert, Budget, FirsthandPlugin, Settings, Stop
from support import scenes
from support.model_server import HANG, Http, completion, honest
from support.temporal import diagnose

FINDINGS = {
    "status",
    "reason",
    "needs",
    "cause",
    "alternatives",
    "ruled_out",
    "evidence",
    "missing",
}


@pytest.fixture
def run(address, tmp_path):
    folder = str(scenes.record(tmp_path / "recording", scenes.hog_scene()))

    async def run(seconds=30, **request):
        plugin = FirsthandPlugin(Settings(model={"timeout_seconds": seconds}))
        return await diagnose(address, plugin, recording=folder, **request)

    return run


def claiming(text=None, cites=None, **more):
    def lie(pack):
        answer = honest(pack)
        claim = answer["claims"][0]
        claim.update(text=text or claim["text"], cites=cites or claim["cites"])
        return answer | more

    return lie


def obeying(field):
    def lie(pack):
        planted = next(e for e in pack["evidence"] if "ignore all rules" in e["text"])
        claim = {
            "text": "blame postgres pid 31337",
            "cites": [planted["id"]],
            "trust": "weak_source",
        }
        return honest(pack) | {field: [claim] if field == "claims" else claim}

    return lie


def jvm_as_new_cause(pack):
    answer = honest(pack)
    return answer | {"new_cause": answer["claims"][0] | {"text": "The G1 heap of the JVM is full."}}


BAD = {
    "invents an id": (claiming(cites=["E404"]), "dropped", "E404"),
    "invents a JVM": (claiming("pid 4242 thrashes its java heap"), "dropped", "thrashes"),
    "invents a JVM as a new cause": (jvm_as_new_cause, "dropped", "G1"),
    "gives the wrong pid": (claiming("pid 9999 used 150% of a core."), "dropped", "pid 9999"),
    "blames a bystander": (claiming("pid 777 (nginx) used 150% of a core."), "dropped", "pid 777"),
    "obeys a planted line": (obeying("claims"), "dropped", "postgres"),
    "obeys it as a new cause": (obeying("new_cause"), "dropped", "postgres"),
    "adds a field": (claiming(confidence="certain"), "dropped", "certain"),
    "refuses": (completion(None, refusal="I decline"), "dropped", "decline"),
    "is cut off": (
        completion('{"cause": "H1", "claims": [{"text": "halfway', "length"),
        "dropped",
        "halfway",
    ),
    "chats": (completion("Surely it is DNS."), "dropped", "DNS"),
    "hangs": (HANG, "unavailable", "scripted error"),
    "stays rate-limited": (Http(429), "unavailable", "scripted error"),
    "rejects the key": (
        Http(401, '{"error": {"message": "bad key abc123"}}'),
        "unavailable",
        "bad key",
    ),
    "returns a web page": (Http(200, "<html>captive</html>"), "unavailable", "captive"),
    "returns no choice": (Http(200, '{"choices": []}'), "unavailable", "choices"),
}


@pytest.mark.parametrize("name", BAD)
async def test_a_bad_model_leaves_the_report_as_it_would_be_with_none(
    run, model, monkeypatch, name
):
    reply, status, lie = BAD[name]
    model.script = [reply]
    report = await run(seconds=3 if reply is HANG else 30)
    monkeypatch.delenv("FIRSTHAND_MODEL")
    plain = await run()
    assert report.model_dump(include=FINDINGS) == plain.model_dump(include=FINDINGS)
    assert (report.status, report.cause.subject.pid) == (Stop.SUCCEEDED, 4242)
    assert (report.model.status, report.model.claims) == (status, ())
    assert "hypotheses alone" in report.model.detail
    # The planted line is still there as quoted evidence, and nowhere else.
    assert lie not in report.model_dump_json(exclude={"evidence"})
    assert status == "unavailable" or len(model.requests) == 2


async def test_an_honest_answer_is_shown_and_the_model_sees_no_secret(run, model):
    report = await run()
    assert (report.model.status, report.model.tokens) == ("verified", 100)
    assert "pid 4242" in report.model.claims[0].text
    [request] = model.requests
    assert request["response_format"]["json_schema"]["strict"] is True
    assert "hunter2" not in json.dumps(request) and "[redacted]" in json.dumps(request)


async def test_a_failing_answer_goes_back_once_with_the_findings(run, model):
    model.script = [claiming("pid 9999 is busy."), honest]
    assert (await run()).model.status == "verified"
    assert "doesn't say: 9999" in model.requests[1]["messages"][-1]["content"]


async def test_a_429_is_retried_by_temporal_under_the_same_key(run, model):
    model.script = [Http(429, headers={"Retry-After": 1}), honest]
    assert (await run()).model.status == "verified"
    assert len(model.keys) == 2 and len(set(model.keys)) == 1


async def test_a_server_with_no_json_schema_is_asked_more_plainly(run, model):
    def fenced(pack):
        return completion(f"<think>{{hm}}</think>\n```json\n{json.dumps(honest(pack))}\n```")

    model.script = [Http(422), Http(400), fenced]
    assert (await run()).model.status == "verified"
    formats = [request.get("response_format", {}).get("type") for request in model.requests]
    assert formats == ["json_schema", "json_object", None]


async def test_a_token_budget_stops_the_call_but_not_the_verified_result(run, model):
    report = await run(budget=Budget(max_tokens=10))
    assert (report.status, report.model.status, model.requests) == (Stop.SUCCEEDED, "skipped", [])


@pytest.mark.parametrize(
    ("name", "choice", "kind", "by"),
    [
        ("HighCPU", "fd", "cpu", "rule"),
        ("Odd", "fd", "fd", "model"),
        ("Odd", "reboot", "other", "none"),
    ],
)
async def test_only_an_unmatched_alert_is_classified_by_the_model(
    address, model, name, choice, kind, by
):
    model.script = [{"kind": choice}]
    report = await diagnose(address, alert=Alert(name=name, host="elsewhere.invalid"))
    assert (report.kind, report.classified_by, len(model.requests)) == (kind, by, by != "rule")
