"""`make outside` and its scoring. With CLOUDOPS_CASES set, also the adapter on the real cases."""

import json
import os
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from firsthand.integrations.kubernetes.workload_metrics import Metrics
from outside import score, sets
from outside.cloudops.case import Case
from outside.cloudops.dump import write_dump
from outside.cloudops.metrics import read_metrics

POD = """\
Name:          cart-5d8f7-x2k4p
Namespace:     shop
Node:          node-1/10.0.0.1
Start Time:    Mon, 02 Mar 2026 08:00:00 +0800
Status:        Running
Controlled By: ReplicaSet/cart-5d8f7
Containers:
  cart:
    Image:          cart:2
    State:          Running
    Restart Count:  1
Events:
  Type     Reason   Age                From     Message
  ----     ------   ----               ----     -------
  Warning  BackOff  10s (x4 over 50s)  kubelet  Back-off restarting failed container
"""
EVENTS = """\
12s   Warning   BackOff   pod/cart-5d8f7-x2k4p   Back-off restarting failed container
30m   Normal    Killing   pod/cart-5d8f7-x2k4p   Stopping container cart
"""
WINDOW = "2026-03-02 08:00:10 ~ 2026-03-02 08:02:10"
ZONE = timezone(timedelta(hours=8))


def call(tool, **args):
    return f"{tool}:{json.dumps(args)}"


def make_case(folder, tools=None, **files):
    files |= {
        "case": {"namespace": "shop"},
        "tools": {"collection_timestamp": "2026-03-02T08:05:00"} | (tools or {}),
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return Case(folder)


def test_a_dump_has_events_logs_units_and_empty_lists(tmp_path):
    def listing(kind):
        return call("GetResources", resource_type=kind, name="", namespace="shop")

    patterns = [{"count": 90, "sample": "refused"}, {"count": 2, "sample": "kept"}]
    tools = {
        listing("pods"): "NAME               AGE\ncart-5d8f7-x2k4p   60s",
        call("DescribeResource", resource_type="pods", name="cart-5d8f7-x2k4p"): POD,
        listing("events"): EVENTS,
        listing("secrets"): "",
        listing("jobs"): "Error: the server is away",
        call("GetErrorLogs", service_name="cart"): {"patterns": patterns},
        call("CheckNodeServiceStatus", node_name="node-1", service_name="kubelet"): "Status: dead",
    }
    logs = {"cart": ["kept"], "cart.previous": "Error: Error from server (BadRequest): none"}
    dump = tmp_path / "dump"
    pod, _, old, recent = write_dump(make_case(tmp_path, tools, logs=logs), dump)

    # Ages count from when the pod was a minute old, not from the end of the collection.
    times = recent["firstTimestamp"], recent["lastTimestamp"]
    assert (recent["count"], times) == (4, ("2026-03-02T00:00:10Z", "2026-03-02T00:00:50Z"))
    assert recent["involvedObject"]["uid"] == pod["metadata"]["uid"] != old["involvedObject"]["uid"]
    assert json.loads((dump / "empty.json").read_text())["kind"] == "SecretList"
    [log] = (dump / "shop/cart-5d8f7-x2k4p").iterdir()
    assert (log.name, log.read_text()) == ("logs.txt", "refused\n" * 5 + "kept\n")
    assert (dump / "nodes/node-1/kubelet.status").read_text() == "dead\n"
    assert not (dump / "metrics.json").exists()


def test_a_table_of_metrics_keeps_its_gaps(tmp_path):
    (tmp_path / "metrics.csv").write_text(
        "time,web-ui-p90latency,web-ui-rps,node-1-cpu,node-1-tcp_retans\n"
        "2026-03-02 08:00:00,12,3,50,0\n"
        "2026-03-02 08:00:05,0,0,50,1\n"
        "2026-03-02 08:00:15,90,,50,2\n"
    )
    tree = "web-ui\n├── cart\n│   └── redis\n└── ads"
    tools = {call("GetServiceDependencies", service_name="web-ui"): tree}
    case = make_case(tmp_path, tools, alert={"alerts": [{"time_range": WINDOW}]})
    start = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
    assert Metrics(**read_metrics(case, ZONE, {"node-1"})) == Metrics(
        start=start,
        step=5,
        window_start=start + 10,
        workloads={"web-ui": {"latency": [12, None, None, 90], "request_rate": [3, 0, None, None]}},
        nodes={"node-1": {"retransmits": [0, 1, None, 2]}},
        calls={"web-ui": ["cart", "ads"]},
    )


def test_without_a_table_an_alert_gives_two_levels(tmp_path):
    evidence = ["[Slow Response] | cart-p50latency: Normal=8.50ms -> Current=400.00ms (+4605.9%)"]
    alert = {"alerts": [{"name": "cart", "time_range": WINDOW, "evidence": evidence}]}
    metrics = Metrics(**read_metrics(make_case(tmp_path, alert=alert), ZONE, set()))
    rise = metrics.of_workload("cart", "median_latency").rise(3, 10)
    assert (rise.before, rise.during, rise.seconds) == (8.5, 400, 120)


def test_a_case_that_breaks_has_a_null_answer_and_a_warning(tmp_path, capsys):
    (tmp_path / "case.json").write_text("{")
    answer = sets.answer(tmp_path, "cloudops", temporal="never used", keep=None)
    assert answer == {"status": None, "object": None, "cause": None, "ranked": []}
    assert f"warning: {tmp_path.name}: JSONDecodeError" in capsys.readouterr().err


def test_scores_tell_a_wrong_answer_from_none():
    label = {"object": "app/cart", "cause": "oom"}
    labels = dict.fromkeys(["shop-1", "shop-2", "shop-3", "bank-1"], label)
    answers = {
        "shop-1": label,
        "shop-2": label | {"cause": "probe"},
        "shop-3": {"object": None, "cause": None, "ranked": ["app/web", "app/cart"]},
    }
    assert score.table(labels, answers).splitlines()[2:] == [
        "| all | 4 | 1 (25.0%) | 2 | 2 | 3 | 1 | 2 |",
        "| bank | 1 | 0 (0.0%) | 0 | 0 | 0 | 0 | 1 |",
        "| shop | 3 | 1 (33.3%) | 2 | 2 | 3 | 1 | 1 |",
        "| oom | 4 | 1 (25.0%) | 2 | 2 | 3 | 1 | 2 |",
    ]
    assert "oom app/cart: shop-2 gave probe app/cart" in score.misses(labels, answers)


@pytest.mark.skipif(not os.environ.get("CLOUDOPS_CASES"), reason="set CLOUDOPS_CASES to the cases")
def test_real_cases_convert_and_their_pods_have_owners(tmp_path):
    for folder in sorted(Path(os.environ["CLOUDOPS_CASES"]).iterdir())[::20]:
        items = write_dump(Case(folder), tmp_path / folder.name)
        uids = {one["metadata"].get("uid") for one in items} - {None}
        pods = [one for one in items if one["kind"] == "Pod"]
        owners = [owner for pod in pods for owner in pod["metadata"].get("ownerReferences", ())]
        assert owners and {owner.get("uid") for owner in owners} <= uids
