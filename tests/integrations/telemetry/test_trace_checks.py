"""From exported traces to the service at fault, or to a ranking."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from firsthand import Verdict
from firsthand.diagnosis.targets import Target
from firsthand.oncall.identity import cause_key
from firsthand.testing import record
from support import dumps
from support import simulated_shop as shop
from support.cli import assert_sound
from support.examine import examine_alert
from support.simulated_shop import ONSET, at, export, findings


def path(cause):
    return [link.target.id for link in cause.chain] or [cause.target.id]


def only_cause(found):
    assert found.cause and not any(other.verified for other in found.alternatives), found
    return found.cause


def both(*faults):
    return lambda visit: [fault(visit) for fault in faults]


def where(field, value, fault):
    return lambda visit: getattr(visit, field) == value and fault(visit)


def test_own_time_is_told_from_waiting_and_the_chain_has_its_numbers():
    export(at("payment", ms=490))
    found = findings()
    cause = only_cause(found)
    assert (cause.kind, path(cause)) == ("slow_service", ["front", "checkout", "payment"])
    share, added = re.match(
        r"(\d+)% of front's added (\d+) ms is spent inside", cause.summary
    ).groups()
    assert int(share) >= 95 and 460 <= int(added) <= 500
    assert not any(one.target.id in ("front", "checkout") for one in found.alternatives)


def test_the_onset_is_found_before_the_alert():
    export(at("payment", ms=490))
    found = findings()
    [symptom] = [e.content for e in found.evidence if e.id in found.symptom_cites]
    assert re.search(r"at 2023-11-14T22:18:(1[3-9]|2[0-7])Z", symptom)  # 22:18:20, within a slice


@pytest.mark.parametrize(
    ("fault", "kind", "culprit", "words"),
    [
        (at("front", ms=300), "slow_service", "front", "inside front"),
        (at("stock", ms=200), "slow_service", "stock", "inside stock"),
        (at("payment", way_ms=300), "slow_network", "payment", "on the way to payment"),
        (
            where("caller", "checkout", lambda visit: vars(visit).update(way_ms=200)),
            "slow_network",
            "checkout",
            "on the way out of checkout",
        ),
        (at("catalog", calls=["stock"] * 12), "more_calls", "catalog", "in more calls by catalog"),
        (
            at("payment", query_ms=400),
            "slow_service",
            "postgresql 127.0.0.1:5432",
            "inside postgres",
        ),
        (where("instance", "2", at("payment", ms=600)), "bad_instance", "payment", "payment-2"),
        (
            where("instance", "2", at("payment", ms=600, version="2.0")),
            "bad_version",
            "payment",
            "payment 2.0 was deployed",
        ),
        (
            where("route", "GET /b", at("payment", ms=600)),
            "slow_service",
            "payment",
            "GET /b has 100%",
        ),
    ],
)
def test_slowness(fault, kind, culprit, words):
    export(fault)
    cause = only_cause(findings())
    assert (cause.kind, cause.target.id) == (kind, culprit) and words in cause.summary


def test_a_slow_call_that_runs_beside_a_slower_one_is_not_the_cause():
    always = both(at("checkout", side_by_side=True), at("payment", ms=300))
    export(both(where("caller", "checkout", at("stock", ms=250)), at("catalog", ms=200)), always)
    assert only_cause(findings()).target.id == "catalog"


def test_more_traffic_is_a_cause():
    export(at("payment", ms=300), more_traffic=3)
    cause = only_cause(findings())
    assert (cause.kind, cause.target.id) == ("more_traffic", "payment")
    assert "the rise begins at front" in cause.summary


def test_a_recorded_deploy_is_named_only_at_the_service_at_fault():
    export(at("payment", ms=300))
    records = [
        {"time": ONSET - 130, "service": name, "version": "9"} for name in ("payment", "stock")
    ]
    Path("deploys.json").write_text(json.dumps(records))
    summary = findings(deploys="deploys.json").cause.summary
    assert "payment 9 was deployed 2 min before the onset" in summary and "stock" not in summary


@pytest.mark.parametrize(
    ("fault", "always", "kind", "culprit"),
    [
        (at("payment", fails=True), None, "service_errors", "payment"),
        (at("payment", is_down=True), None, "unanswered", "payment"),
        (at("stock", ms=900), at("catalog", patience_ms=200), "slow_service", "stock"),
        (
            both(at("stock", fails=True), where("route", "GET /a", at("payment", fails=True))),
            both(at("catalog", forgives=True), at("checkout", calls=["payment"])),
            "service_errors",
            "payment",
        ),
        (
            where("instance", "2", at("payment", fails=True)),
            lambda v: vars(v).update(fails=v.service == "catalog" and v.random.random() < 0.05),
            "bad_instance",
            "payment",
        ),
    ],
    ids=["passed on", "down", "time-out", "forgiven", "beside the usual"],
)
def test_errors(fault, always, kind, culprit):
    export(fault, always)
    cause = only_cause(findings("HighErrorRate"))
    assert (cause.kind, cause.target.id) == (kind, culprit)


@pytest.mark.parametrize(
    ("fault", "always"),
    [
        (None, None),
        (None, lambda v: vars(v).update(ms=900 if v.random.random() < 0.01 else 10)),
        (at("payment", version="2.0"), None),
        (at("front", route="GET /b", ms=200), where("route", "GET /b", at("front", ms=200))),
    ],
    ids=["calm", "rare stalls", "a harmless deploy", "another mix of routes"],
)
def test_what_is_no_fault_gets_no_cause_and_an_alert_gets_no_all_clear(fault, always):
    export(fault, always)
    found = findings()
    assert (found.cause, found.symptom) == (None, Verdict.UNKNOWN)


def test_two_equal_parts_are_only_ranked():
    export(both(at("payment", ms=200), at("catalog", ms=200)))
    found = findings()
    assert (found.cause, found.symptom) == (None, Verdict.PASS)
    assert {one.target.id for one in found.alternatives[:2]} == {"payment", "catalog"}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (at("checkout", calls=["payment"]), "0% call GET /. on stock|call nothing after it"),
        (at("checkout", logs=["ERROR no price for 17"]), "ERROR no price|handled the request"),
    ],
)
def test_a_call_that_stopped_or_a_new_log_line_is_ranked_first_and_is_no_cause(fault, words):
    export(fault)
    found, _ = examine_alert(shop.settings(), shop.alert(fired=ONSET), Target.read("service:*"))
    first = found.alternatives[0]
    assert (found.cause, found.symptom, first.target.id) == (None, Verdict.UNKNOWN, "checkout")
    assert re.search(words, first.summary)


def test_spans_that_come_twice_count_once():
    export(at("payment", ms=490))
    once = findings().cause.summary
    Path("export/again.json").write_text(Path("export/shop.json").read_text())
    assert findings().cause.summary == once


def test_an_unknown_service_is_told_the_names_that_there_are():
    export()
    found, _ = examine_alert(shop.settings(), shop.alert(), Target.read("service:frnt"))
    assert found.symptom is Verdict.UNKNOWN and "checkout, front" in found.missing[0].reason


async def test_the_chain_goes_on_into_kubernetes(address):
    export(at("payment", fails=True))
    pod = dumps.ready_pod("payment")
    ended = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
    pod["status"]["containerStatuses"] = [{"name": "payment", "state": ended}]
    pod["status"]["conditions"] = []
    pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "payment"}]
    deployment = dumps.saved(dumps.manifests.deployment("payment"))
    replicas = json.loads(json.dumps(deployment)) | {"kind": "ReplicaSet"}
    replicas["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "payment"}]
    dumps.write([deployment, replicas, pod, dumps.node()])
    report = await shop.report(address, "HighErrorRate", kubernetes={"dump": "dump"})
    assert_sound(report.model_dump(mode="json"))
    assert path(report) == ["front", "checkout", "payment", "Deployment/shop/payment"]
    assert report.cause.kind == "out_of_memory"


def test_a_configured_database_is_the_next_target():
    export(at("payment", query_ms=400))
    servers = {
        name: {"dsn": f"postgresql://m@localhost:{port}/x"}
        for name, port in (("a", 5433), ("b", 5432))
    }
    cause = findings(postgres=servers).cause
    assert (cause.target.id, str(cause.because.target)) == ("payment", "postgres b")
    assert cause.because.caller.waits


@pytest.mark.parametrize("status", [200, 500])
async def test_a_service_whose_url_shows_no_cause_is_followed_through_its_traces(address, status):
    class Front(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()

    export(at("payment", fails=True))
    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        services = {"front": {"url": f"http://127.0.0.1:{server.server_port}/"}}
        report = await shop.report(address, "HighErrorRate", services=services)
        server.shutdown()
    assert (report.kind, path(report)) == ("http_failing", ["front", "checkout", "payment"])


async def test_alerts_at_two_services_have_one_cause_to_merge_by(address):
    export(where("route", "GET /b", at("payment", ms=600)))
    alerts = [
        shop.alert().model_copy(update={"labels": {"service": n}}) for n in ("front", "checkout")
    ]
    reports = [await record(one, one.labels["service"], shop.settings(), address) for one in alerts]
    assert [len(report.chain) for report in reports] == [3, 2]
    assert cause_key(reports[0]) == cause_key(reports[1]) is not None
