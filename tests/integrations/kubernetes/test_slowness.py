"""Made-up metrics of a small shop, in which one thing at a time goes wrong."""

import random

from firsthand.integrations.kubernetes.checks.slowness import slow_spots
from firsthand.integrations.kubernetes.workload_metrics import Metrics

CALLS = {
    "web": ["checkout", "cart", "ads", "search"],
    "checkout": ["pay", "mail"],
    "cart": ["redis"],
}
NODES = {"a": ["web", "mail"], "b": ["ads", "search", "pay"], "c": ["checkout", "cart", "redis"]}
NODES_OF = {name: {node} for node, names in NODES.items() for name in names}
LATENCIES = {"latency": 20, "median_latency": 8, "server_latency": 19}
HEALTHY = LATENCIES | {"request_rate": 50, "cpu": 0.2, "throttled": 0.01, "packets": 300}


def diagnose(retransmits=None, without=(), **faults):
    """Each keyword gives a workload's levels for the last ten of forty minutes."""
    noise = random.Random(0).uniform

    def series(before, during):
        return [level and level * noise(0.98, 1.02) for level in [before] * 30 + [during] * 10]

    workloads = {
        name: {
            metric: series(level, faults.get(name, {}).get(metric, level))
            for metric, level in HEALTHY.items()
            if metric not in without and (name != "redis" or metric not in LATENCIES)
        }
        for name in NODES_OF
    }
    nodes = {n: {"retransmits": series(0.5, (retransmits or {}).get(n, 0.5))} for n in NODES}
    metrics = Metrics(
        start=0, step=60, window_start=1200, workloads=workloads, nodes=nodes, calls=CALLS
    )
    return slow_spots(metrics, NODES_OF)


def inside(added):
    return {metric: level + added for metric, level in LATENCIES.items()}


def on_the_wire(added, and_inside=0):
    return inside(added + and_inside) | {"server_latency": 19 + and_inside}


def verdict(found):
    return found.cause and (found.cause.kind, found.cause.name)


SATURATED = {"cpu": 0.5, "throttled": 0.9}


def test_a_healthy_namespace_has_no_symptom():
    assert diagnose() is None
    assert diagnose(retransmits={"a": 50}, cart={"cpu": 2, "request_rate": 500}) is None
    assert slow_spots(Metrics(start=0, step=60, window_start=0), {}) is None


def test_a_delayed_pod_is_followed_down_from_its_callers():
    found = diagnose(pay=on_the_wire(400), checkout=inside(400), web=inside(400))
    assert verdict(found) == ("network_delay", "pay") and not found.cause.by_elimination
    assert found.cause.path == ["web", "checkout", "pay"]
    assert found.suspects == ["pay", "checkout", "web"]
    assert found.symptom.startswith("The latency of web went from 20 ms to 42")
    assert found.symptom.endswith("at 00:30:00 UTC, for 10 min so far. In all, 3 workloads slowed.")
    assert (found.start, found.end) == (1800, None)
    assert ("server_latency", "The latency inside pay stayed at 19 ms.") in found.cause.evidence


def test_time_that_is_spent_inside_a_workload_is_not_blamed_on_the_network():
    found = diagnose(pay=inside(400), checkout=inside(400))
    assert (found.cause, found.suspects) == (None, ["pay", "checkout"])


def test_a_delayed_caller_is_not_mistaken_for_its_callees():
    delayed = {"checkout": on_the_wire(300, and_inside=600), "pay": on_the_wire(300)}
    assert verdict(diagnose(**delayed)) == ("network_delay", "checkout")
    assert verdict(diagnose(**delayed, mail=on_the_wire(300))) == ("network_delay", "checkout")


def test_a_pod_that_can_be_called_but_not_scraped_is_delayed():
    found = diagnose(ads=on_the_wire(9000) | {"server_latency": None, "request_rate": None})
    assert verdict(found) == ("network_delay", "ads") and not found.cause.by_elimination


def test_with_one_view_of_latency_a_delay_is_claimed_only_by_elimination():
    def cause(without=(), **levels):
        return diagnose(without=["server_latency", *without], pay=inside(400) | levels).cause

    assert (cause().kind, cause().by_elimination) == ("network_delay", True)
    assert cause(cpu=1.5) is None
    assert cause(request_rate=200) is None
    assert cause(without=["cpu"]) is None
    assert cause(latency=20) is None


def test_a_saturated_cpu():
    found = diagnose(cart=inside(150) | SATURATED, web=inside(150))
    assert (verdict(found), found.cause.path) == (("cpu_saturated", "cart"), ["web", "cart"])
    assert "from 0.2 to 0.5 cores, and is throttled 90%" in found.cause.summary


def test_a_saturated_callee_that_the_mesh_does_not_time():
    found = diagnose(redis=SATURATED, cart=inside(150))
    assert (verdict(found), found.cause.path) == (("cpu_saturated", "redis"), ["cart", "redis"])


def test_a_saturated_bystander_is_not_the_cause():
    assert verdict(diagnose(redis=SATURATED, pay=on_the_wire(400))) == ("network_delay", "pay")


def test_without_a_mesh_throttling_is_the_symptom():
    found = diagnose(without=LATENCIES, cart=SATURATED)
    assert verdict(found) == ("cpu_saturated", "cart")
    assert "cart is throttled went from 1% to 90%" in found.symptom
    assert diagnose(without=LATENCIES, cart=SATURATED, ads=SATURATED).cause is None


def test_throttling_that_slows_nothing_is_no_symptom():
    assert diagnose(cart=SATURATED) is None


def test_a_delayed_node_slows_all_that_it_runs():
    on_b = {name: on_the_wire(200) for name in NODES["b"]}
    found = diagnose(**on_b, checkout=inside(200), web=inside(600))
    assert verdict(found) == ("node_network_delay", "b") and not found.cause.by_elimination


def test_two_faults_with_nothing_in_common_are_only_ranked():
    found = diagnose(ads=on_the_wire(200), mail=on_the_wire(300))
    assert (found.cause, found.suspects) == (None, ["mail", "ads"])


def test_packet_loss_is_on_the_one_node_that_resends():
    slow = {"ads": on_the_wire(200), "search": on_the_wire(200)}
    assert verdict(diagnose({"b": 40, "a": 4}, **slow)) == ("node_packet_loss", "b")
    assert diagnose({"b": 40, "a": 35}, **slow).cause.kind != "node_packet_loss"


def test_a_node_that_resends_is_not_blamed_for_calls_that_do_not_touch_it():
    assert verdict(diagnose({"c": 40}, ads=on_the_wire(200))) == ("network_delay", "ads")
