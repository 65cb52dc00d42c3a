"""One run for each occurrence, however its sender repeats, regroups or garbles it."""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from firsthand.oncall.occurrences import run_of, series_of
from firsthand.oncall.series import Series, on_firing
from firsthand.parsers.alerts import MAX_BYTES, read_delivery
from support import servers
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


async def test_a_start_that_moves_back_while_it_fires_is_the_same_occurrence(gate):
    firing = alert(startsAt="2026-03-01T10:05:00Z")
    [run] = await gate.send(firing)
    merged = firing | {"startsAt": "2026-03-01T10:00:00Z"}
    for one, outcome in [(merged, "repeated"), *[(resolved(merged), "resolved")] * 2]:
        assert (await post(gate, group(one)))["runs"] == [{"run": run, "outcome": outcome}]


async def test_a_start_from_a_clock_that_ran_ahead_hides_no_later_alert(gate):
    ahead = alert(startsAt="2999-01-01T00:00:00Z")
    await gate.send(ahead)
    assert outcomes(await post(gate, group(ahead | {"startsAt": time.time()}))) == ["started"]


async def test_a_real_alertmanager_fires_again_with_the_start_that_it_resolved(gate, lab):
    hook = {"webhook_configs": [{"url": f"{gate.url}/alerts", "send_resolved": True}]}
    manager = await asyncio.to_thread(servers.alertmanager, lab, hook)
    labels, now = alert()["labels"], datetime.now(UTC)

    async def tell(start, end, outcome, count):
        times = {"startsAt": now + timedelta(minutes=start), "endsAt": now + timedelta(minutes=end)}
        one = {"labels": labels} | {name: at.isoformat() for name, at in times.items()}
        (await gate.http.post(f"{manager}/api/v2/alerts", json=[one])).raise_for_status()

        async def heard():
            text = (await gate.http.get("/metrics")).text
            return f'firsthand_alerts_total{{outcome="{outcome}"}} {count}.0' in text

        await until(heard, 30)
        return (await gate.http.get(f"{manager}/api/v2/alerts")).json()

    [first] = await tell(-10, 60, "started", 1)
    await tell(-10, -1, "resolved", 1)
    [again] = await tell(-5, 60, "started", 2)  # a second Prometheus, which noticed later
    assert again["startsAt"] == first["startsAt"]
    await tell(-5, 0, "resolved", 2)


async def test_a_grafana_resolve_that_saw_no_recovery_is_none(gate):
    firing = alert()
    [run] = await gate.send(firing)
    for reason in ("MissingSeries", "NoData", "Error", "Paused", "Updated", "RuleDeleted"):
        gone = resolved(firing) | {"annotations": {"grafana_state_reason": reason}}
        assert (await post(gate, group(gone)))["runs"] == [{"run": run, "outcome": "unresolved"}]
    assert 'outcome="resolved"} 0.0' in (await gate.http.get("/metrics")).text
    kept = resolved(firing) | {"annotations": {"grafana_state_reason": "NoData, KeepLast"}}
    assert outcomes(await post(gate, group(kept, gone))) == ["resolved", "unresolved"]
    unheard = resolved(alert()) | {"annotations": {"grafana_state_reason": "MissingSeries"}}
    report = await gate.diagnose(unheard)
    assert (report.alert.status, report.window.end) == ("firing", None)


async def test_an_alert_with_too_many_labels_keeps_those_that_rules_and_checks_read(gateway):
    team, role = "label_example_com_owning_team", "label_example_com_role_of_the_host"
    gate = await gateway.open(
        kinds=[{"labels": {role: "files"}, "kind": "inodes"}],
        fleet=[{"hosts": "none.invalid", "via": "local", "labels": {team: "*"}}],
    )
    many = {f"l{number}": "x" for number in range(300)}
    read = {"mountpoint": "/data", team: "a", role: "files"}
    one = alert("Odd", labels=many | read, annotations=many | {"summary": "s"}, fingerprint=None)
    other = one | {"labels": one["labels"] | {"l299": "y"}}
    reports = [await gate.result(run) for run in await gate.send(one, other)]
    for report in reports:
        assert (report.kind, report.alert.host) == ("inodes", "elsewhere.invalid")
        assert read.items() <= report.alert.labels.items() and len(report.alert.labels) == 128
        assert report.alert.labels["firsthand_left_out"].startswith("179 more")
        assert report.alert.annotations["summary"] == "s"
    assert reports[0].run != reports[1].run and reports[0].alert.labels != reports[1].alert.labels


async def test_past_its_room_the_gateway_says_what_it_could_not_hold(gate, monkeypatch):
    monkeypatch.setattr("firsthand.gateway.backlog.MAX_ALERTS", 2)
    line, gate.state.connected = gate.state.connected, None
    answer = await post(gate, group(*(sent := [alert() for _ in range(3)])), 503)
    assert (answer["held"], answer["lost"]) == (2, 1) and "no room for 1" in answer["error"]
    gate.state.connected = line

    async def healthy():
        return (await gate.http.get("/healthz")).is_success

    await until(healthy)
    assert outcomes(await post(gate, group(*sent))) == ["repeated", "repeated", "started"]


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


def test_a_series_of_format_1_gives_every_gateway_the_same_id_for_a_relapse():
    known = Series.model_validate_json("""{
        "format": 1,
        "occurrences": [{"run": "s-20260301T100000.000Z", "start": "2026-03-01T10:00:00Z"}],
        "resolve": {
            "at": "2026-03-01T10:30:00.25Z",
            "starts": ["2026-03-01T10:00:00Z", "2026-03-01T10:00:00Z"],
            "came_first": true
        }
    }""")
    start = known.occurrences[0].start
    runs = [on_firing("s", known, start, start + timedelta(minutes=n)).run for n in (31, 40, 50)]
    assert runs == ["s-20260301T100000.000Z", *["s-20260301T103000.250Z"] * 2]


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


@pytest.mark.parametrize("name", [5, ["a"], {"a": 1}, True])
def test_a_name_that_is_no_text_is_refused_in_plain_words(name):
    [fault] = read_delivery(json.dumps({"name": name}).encode()).faults
    assert fault == 'Alert 1 has a name that is not text. Write "name": "HighCPU".'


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
    assert (len(answer["runs"]), answer["malformed"]) == (len(odd), [])
    for run in filter(None, (taken["run"] for taken in answer["runs"])):
        assert (await gate.result(run)).reason.startswith("Nothing was collected")
        page = await gate.http.get(f"/runs/{run}", headers={"Accept": "text/html"})
        assert page.status_code == 200
