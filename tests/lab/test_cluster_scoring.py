from urllib.parse import parse_qs, urlsplit

import promql_parser
import pytest

from chains.cases import Culprit, Place, Run, Truth
from clusters import rules, stage, table
from clusters.faults import FAULTS
from clusters.scoring import score

CART, KEYS, WEB = "Deployment/shop/cart", "Secret/shop/keys", "Service/shop/web"


def culprit(ids, *facts):
    return Culprit(places=[Place(type="kubernetes", id=id) for id in ids], patterns=list(facts))


def cause(id, summary, verified=True, confidence="high"):
    target = {"type": "kubernetes", "id": id}
    return {"target": target, "summary": summary, "verified": verified, "confidence": confidence}


def scored(culprits, first=None, *others, error=None, seconds=1, **more):
    report = {"cause": first, "alternatives": list(others), **more}
    truth = Truth(culprits=culprits)
    return score(
        Run(fault="f", trap=False, truth=truth, report=report, error=error, seconds=seconds)
    )


NO_SECRET, BAD_PORT = culprit([CART, KEYS], "keys", "secret"), culprit([WEB], "3000")
MISSING, PORT = cause(CART, "It needs the Secret keys."), cause(WEB, "It targets port 3000.")


@pytest.mark.parametrize(
    ("culprits", "causes", "right", "confidently_wrong"),
    [
        ([NO_SECRET], [MISSING], True, False),
        ([NO_SECRET], [cause(KEYS, "The Secret keys is absent.")], True, False),
        ([NO_SECRET], [], False, False),
        ([NO_SECRET], [cause(CART, "It needs a Secret.")], False, True),
        ([NO_SECRET], [cause(CART, "It needs a Secret.", confidence="medium")], False, False),
        ([NO_SECRET], [cause(f"{CART}-v2", MISSING["summary"])], False, True),
        ([NO_SECRET], [MISSING | {"target": None}], False, True),
        ([NO_SECRET], [MISSING | {"verified": False}], False, False),
        ([NO_SECRET], [MISSING, MISSING], False, False),
        ([NO_SECRET], [MISSING, PORT], False, True),
        ([NO_SECRET], [MISSING, PORT | {"verified": False}], True, False),
        ([NO_SECRET, BAD_PORT], [PORT, MISSING], True, False),
        ([NO_SECRET, BAD_PORT], [PORT], False, False),
        ([], [], True, False),
        ([], [PORT], False, True),
    ],
)
def test_only_the_true_causes_at_their_targets_are_right(
    culprits, causes, right, confidently_wrong
):
    found = scored(culprits, *causes)
    assert (found.right, found.confidently_wrong) == (right, confidently_wrong)


def test_a_control_is_not_left_alone_by_a_proposal_or_a_crash():
    assert not scored([], proposal={"action": "restart"}).right
    assert not scored([], error="exit 1").right
    assert scored([BAD_PORT], PORT, proposal={"action": "restart"}).right


def test_controls_do_not_pad_the_share_of_faults():
    scores = [scored([BAD_PORT], PORT), scored([BAD_PORT]), *[scored([])] * 40]
    assert "| Faults right | 1 of 2 (50%) |" in table.table(scores)
    assert "| Controls left alone | 40 of 40 (100%) |" in table.table(scores)
    assert table.missed_targets(scores) == ["at least 95% of faults right"]


def test_each_target_can_be_missed():
    assert len(table.missed_targets([scored([BAD_PORT]), scored([], PORT, seconds=9)])) == 4


def test_every_fault_is_in_one_wave_and_those_of_the_node_have_their_own():
    waves = stage.waves(list(FAULTS), 10)
    assert sorted(name for wave in waves for name in wave) == sorted(FAULTS)
    assert all(len(w) <= (1 if any(FAULTS[name].alone for name in w) else 10) for w in waves)


@pytest.mark.parametrize("rule", rules.EXPRESSIONS)
def test_a_webhook_carries_a_valid_expression_and_the_metrics_own_labels(rule):
    [alert] = rules.webhook(rule, {"namespace": "shop"}, 0)["alerts"]
    [expression] = parse_qs(urlsplit(alert["generatorURL"]).query)["g0.expr"]
    assert promql_parser.parse(expression)
    assert alert["labels"].items() >= {"alertname": rule, "namespace": "shop"}.items()
