from firsthand.diagnosis.baselines import Departure
from firsthand.diagnosis.call_graph import CallGraph

GRAPH = CallGraph({"web": ["checkout", "cart"], "checkout": ["cart", "pay"], "cart": ["db"]})


def added(milliseconds, start=0, end=600):
    return Departure(start, end, 10, 10 + milliseconds)


def test_callers_that_wait_are_explained_even_through_one_that_seems_well():
    assert GRAPH.deepest({"web": added(900), "db": added(300)}) == ["db"]


def test_a_callee_that_added_little_or_at_another_time_explains_nothing():
    assert GRAPH.deepest({"cart": added(5000), "db": added(20)}) == ["cart", "db"]
    assert GRAPH.deepest({"cart": added(500), "db": added(400, start=500)}) == ["cart", "db"]


def test_services_that_call_each_other_do_not_explain_each_other_away():
    graph, slow = CallGraph({"a": ["b"], "b": ["a"]}), {"a": added(100), "b": added(200)}
    assert graph.deepest(slow) == ["b", "a"]
    assert graph.path_to("b", slow) == ["a", "b"]


def test_a_path_skips_no_slow_caller():
    assert GRAPH.path_to("db", {"web", "checkout", "cart"}) == ["web", "checkout", "cart", "db"]
    assert GRAPH.path_to("db", {"web", "cart"}) == ["web", "cart", "db"]
