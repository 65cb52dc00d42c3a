"""One run for each occurrence, however its sender repeats, regroups or garbles it."""

import asyncio
import json
import time

import pytest

from firsthand.oncall.occurrences import run_of, series_of
from firsthand.parsers.alerts import MAX_BYTES, read_delivery
from support.gateway import alert, group, resolved
from support.office import until


@pytest.fixture
async def gate(gateway):
    return await gateway.open()


async def post(gate, payload, status=202, method="POST"):
    given = {"content": payload} if isinstance(payload, bytes) else {"json": payload}
    response = await gate.http.request(method, "/alerts", **given)
    assert response.status_code == status, response.text
    return response.json()


def outcomes(answer):
    return [taken["outcome"] for taken in answer["runs"]]


async def test_an_alert_that_is_sent_again_when_another_joins_its_group_keeps_its_run(gate):
    a, b = alert(), alert()
    [first] = await gate.send(a)
    await gate.result(first)
    started = (await gate.handle(first).describe()).run_id
    answer = await post(gate, group(a, b))
    assert outcomes(answer) == ["repeated", "started"] and answer["runs"][0]["run"] == first
    assert (await gate.handle(first).describe()).run_id == started


async def test_duplicates_from_several_senders_at_once_start_one_run(gate):
    payload = group(alert())
    answers = await asyncio.gather(*(post(gate, payload) for _ in range(5)))
    assert sorted(outcome for a in answers for outcome in outcomes(a)) == ["repeated"] * 4 + [
        "started"
    ]


async def test_firing_after_resolved_starts_nothing_and_a_new_occurrence_does(gate):
    firing = alert(startsAt="2026-03-01T10:00:00Z")
    [run] = await gate.send(resolved(firing))
    assert await post(gate, group(firing)) == {
        "runs": [{"run": run, "outcome": "repeated"}],
        "malformed": [],
        "truncated": 0,
    }
    assert (await gate.result(run)).alert.status == "resolved"
    assert outcomes(await post(gate, group(firing | {"startsAt": "2026-03-01T10:00:01Z"}))) == [
        "started"
    ]


async def test_one_start_time_in_any_precision_or_zone_is_one_occurrence(gate):
    one = alert()
    times = [
        "10:00:00.12345678Z",
        "10:00:00.123456789Z",
        "18:00:00.123456789+08:00",
        "05:00:00.123-05:00",
    ]
    runs = await gate.send(*(one | {"startsAt": f"2026-03-01T{time}"} for time in times))
    assert len(set(runs)) == 1 and runs[0].endswith("-20260301T100000.123Z")


async def test_the_year_1_end_is_no_end(gate):
    for zone in ("Z", "-05:00"):
        report = await gate.diagnose(alert(endsAt=f"0001-01-01T00:00:00{zone}"))
        assert (report.alert.status, report.alert.ends_at, report.window.end) == (
            "firing",
            None,
            None,
        )


async def test_with_no_fingerprint_the_labels_tell_alerts_apart(gate):
    a = alert(fingerprint=None)
    reordered = a | {"labels": dict(reversed(a["labels"].items())), "annotations": {"value": "97"}}
    other = a | {"labels": a["labels"] | {"cpu": "1"}}
    runs = await gate.send(a, reordered, other)
    assert runs[0] == runs[1] != runs[2]


def test_a_missing_fingerprint_is_made_as_alertmanager_makes_it(corpus):
    payload = json.loads(
        (corpus / "webhooks/alertmanager-cloudforet-pod-not-ready.json").read_text()
    )
    given = [one.pop("fingerprint") for one in payload["alerts"]]
    assert [r.fingerprint for r in read_delivery(json.dumps(payload).encode(), 99).alerts] == given


def test_the_recipe_of_a_run_id_never_changes():
    one = {
        "labels": {"alertname": "DiskFull", "instance": "web-1:9100"},
        "startsAt": "2026-03-01T10:00:00Z",
    }
    [received] = read_delivery(json.dumps(group(one)).encode(), 1).alerts
    assert (
        run_of(series_of(received), received.alert.starts_at)
        == "alert-DiskFull-web-1-74e330737fb7-20260301T100000.000Z"
    )


async def test_an_alert_with_no_status_has_that_of_its_group(gate):
    one = alert(status=None)
    [taken] = (await post(gate, group(one, status="resolved")))["runs"]
    assert (await gate.result(taken["run"])).alert.status == "resolved"
    assert (await gate.diagnose(alert(status=None))).alert.status == "firing"


async def test_alerts_that_the_sender_left_out_are_counted(gate):
    answer = await post(gate, group(alert(), truncatedAlerts=7))
    assert (outcomes(answer), answer["truncated"]) == (["started"], 7)
    assert 'outcome="truncated"} 7.0' in (await gate.http.get("/metrics")).text


@pytest.mark.parametrize(
    "bad",
    [
        7,
        None,
        {"labels": []},
        {"labels": "x"},
        alert(startsAt="soon"),
        alert(name={"a": 1}) | {"host": 5},
    ],
)
def test_a_malformed_alert_is_named(bad):
    delivery = read_delivery(json.dumps(group(alert(), bad, alert())).encode(), 9)
    assert len(delivery.alerts) == 2 and delivery.faults[0].startswith("Alert 2")


async def test_a_malformed_alert_costs_the_good_ones_nothing(gate):
    answer = await post(gate, group(alert(), alert(startsAt="soon"), "what", alert()))
    assert outcomes(answer) == ["started"] * 2 and len(answer["malformed"]) == 2
    assert "is not a time" in (await post(gate, group(alert(startsAt="soon")), 400))["error"]


async def test_a_plain_alert_with_no_time_lasts_until_it_resolves(gate):
    plain = {"name": f"Plain{time.time_ns()}", "host": "elsewhere.invalid"}
    first, again = [await post(gate, plain, method=method) for method in ("PUT", "POST")]
    assert outcomes(first) + outcomes(again) == ["started", "repeated"]
    await gate.result(first["runs"][0]["run"])
    assert outcomes(await post(gate, plain)) == ["repeated"]
    assert outcomes(await post(gate, plain | {"status": "resolved"})) == ["resolved"]
    assert outcomes(await post(gate, plain)) == ["started"]


async def test_a_plain_alert_that_never_resolves_is_looked_at_again_in_time(gateway):
    gate = await gateway.open(serve={"repeat_minutes": 0.02})
    plain = {"name": f"Plain{time.time_ns()}"}
    await post(gate, plain)

    async def started():
        return outcomes(await post(gate, plain)) == ["started"]

    await until(started)


async def test_an_alert_with_no_host_is_about_no_machine(gate):
    [taken] = (await post(gate, {"name": "HighCPU", "starts_at": time.time()}))["runs"]
    report = await gate.result(taken["run"])
    assert (report.status, report.evidence) == ("UNKNOWN", ())
    assert "the alert names no host" in report.reason


async def test_every_real_webhook_is_taken(gateway, corpus):
    gate = await gateway.open(fleet=[{"hosts": "none.invalid", "via": "local"}])
    for path in corpus.glob("webhooks/*.json"):
        answer = await post(gate, path.read_bytes())
        assert answer["runs"] and not answer["malformed"], path.name


async def test_a_body_past_a_limit_is_refused(gate):
    async def endless():
        for _ in range(MAX_BYTES // 2**20 + 1):
            yield b" " * 2**20

    assert (await gate.http.post("/alerts", content=endless())).status_code == 413
    assert "over 8.0 MiB" in (await post(gate, b" " * (MAX_BYTES + 1), 413))["error"]
    assert "over 5000 alerts" in (await post(gate, group(*[{}] * 5001), 413))["error"]
    for depth in (40, 100_000):
        nested = b'{"name": "x", "labels": {"a": ' + b"[" * depth + b"1" + b"]" * depth + b"}}"
        assert "nested over 32" in (await post(gate, nested, 400))["error"]
    assert "not JSON" in (await post(gate, b"name=x", 400))["error"]


async def test_no_odd_alert_is_answered_with_a_5xx_or_leaves_its_run_open(gate):
    wide = {f"{'😀' * 90}{number}": "😀" * 1000 for number in range(120)}
    odd = [
        alert(labels=wide, annotations=wide),
        alert("😀" * 999, "磁" * 999, labels=dict(list(wide.items())[:60])),
        alert("a\0b'\"\\\n", "' OR 1=1 --", labels={"\ud800": "\ud800"}, fingerprint="\ud800"),
        alert("\ud800", fingerprint={"a": [1]}),
        alert("/../?#%", startsAt="9999-12-31T23:59:59Z"),
        alert(startsAt="0002-01-01T00:00:00Z", status="resolved", endsAt="0002-01-01T00:00:00Z"),
        alert(labels={"a": "x" * 2**20, "b": "token=" * 100_000}),
        {"name": "' OR '", "status": "resolved"},
    ]
    answer = await post(gate, json.dumps(group(*odd)).encode())
    assert len(answer["runs"]) + len(answer["malformed"]) == len(odd) and len(answer["runs"]) > 4
    for run in filter(None, (taken["run"] for taken in answer["runs"])):
        assert (await gate.result(run)).reason.startswith("Nothing was collected")
        page = await gate.http.get(f"/runs/{run}", headers={"Accept": "text/html"})
        assert page.status_code == 200
