"""A sentence must give each name and number the role that its evidence gives it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claims.unseen import UNSEEN
from firsthand.claims.sources import Source
from firsthand.claims.text_claims import check_text
from firsthand.claims.vocabulary import DIAGNOSIS
from firsthand.core.measurement import percentages

TWO = "pid 42 (ruby) used 90% of a core and 20% of memory; pid 17 (node) used 5% of a core."
DISK = "/srv is 93% full: 73.8 MiB used, 5.2 MiB free."
FILES = "pid 35 has 985 descriptors open, 24% of its limit of 4096, up from 951 a moment before."
FAMILY = "pid 44 is a child of pid 41 (pack), a child of pid 34 (invoicer)."
GROUP = "pid 44 (gzip), with 6 more of its kind from pid 34 (invoicer), used 161% of a core."
ORDERS = [
    {"order_id": "O-1", "refunded": "120.00", "paid": "200.00", "ref": "rf_1"},
    {"order_id": "O-2", "refunded": "35.00", "paid": "80.00", "ref": "rf_2"},
]

# evidence, what it supports, what it doesn't
CASES = [
    (
        evidence,
        ["42 blocks 17", "17 is blocked by 42", "pid 42 is blocking pid 17.", "17 is blocked."],
        [
            "17 blocks 42",
            "pid 17 blocks pid 42",
            "42 is blocked by 17",
            "42 is blocked.",
            "17 is currently blocking 42",
            "It is 42 that 17 blocks.",
            "42 is being blocked, by 17.",
            "17, which blocks 42, is busy.",
        ],
    )
    for evidence in ("pid 42 blocks pid 17.", "pid 17 is blocked by pid 42.")
] + [
    ("42 blocks 17", ["17 is blocked by 42"], ["17 blocks 42", "42 is blocked by 17"]),
    (
        "Session 42 blocks sessions 17 and 18; session 8 blocks session 9.",
        ["42 blocks 18", "Session 9 is blocked by session 8."],
        ["42 blocks 9", "17 blocks 18", "18 blocks 42"],
    ),
    (
        "The billing service calls the ledger service.",
        ["ledger is called by billing", "billing calls ledger"],
        ["ledger calls billing", "The billing service is called by the ledger service."],
    ),
    (
        TWO,
        ["pid 17 used 5% of a core, and pid 42 used 90%.", "ruby used 20% of memory."],
        [
            "pid 42 used 5% of a core; pid 17 used 90% of a core.",
            "node used 90% of a core.",
            "pid 17 used 20% of memory.",
            "pid 42 used 90% of memory.",
            "90% of a core was used by pid 17.",
            "pid 42 (node) is busy.",
        ],
    ),
    (
        "ruby used 90% of a core and 20% of memory; node used 5% of a core and 60% of memory.",
        ["ruby used 20% of memory."],
        ["ruby used 60% of memory.", "node used 90% of a core."],
    ),
    (
        DISK,
        ["5.2 MiB is free on /srv, which is 93% full.", "/srv has used 73.8 MiB."],
        ["/srv has 73.8 MiB free.", "5.2 MiB is used.", "/srv has 5.2 GiB free.", "/srv holds 93."],
    ),
    (
        FILES,
        ["The open descriptors of pid 35 are up from 951 to 985.", "The limit of pid 35 is 4096."],
        [
            "The open descriptors of pid 35 are up from 985 to 951.",
            "pid 35 has 4096 descriptors open.",
            "pid 985 has 35 descriptors open.",
        ],
    ),
    (
        "pid 9 held 26.0 MiB, 29.8 MiB, 37.6 MiB.",
        ["pid 9 held from 26 MiB to 37.6 MiB."],
        ["pid 9 held from 37.6 MiB to 26.0 MiB.", "pid 9 held 37.6 MiB, 29.8 MiB, 26.0 MiB."],
    ),
    (
        "Traffic moved from blue to green.",
        ["Traffic moved to green from blue."],
        ["Traffic moved from green to blue.", "Traffic moved to blue."],
    ),
    (
        FAMILY,
        ["pid 41 is a child of pid 34.", "pack is a child of invoicer."],
        ["pid 34 is a child of pid 41.", "pid 44 is a child of pid 34."],
    ),
    (
        "web-1 sent 70 requests to web-2, 3 s before the alert.",
        ["70 requests were sent to web-2 by web-1.", "web-1 sent requests before the alert."],
        ["web-2 sent 70 requests to web-1.", "web-1 sent 70 requests 3 s after the alert."],
    ),
    (
        "cart sent 70 requests to tax.",
        ["70 requests were sent to tax by cart."],
        ["tax sent 70 requests to cart.", "70 requests were sent to cart by tax."],
    ),
    (GROUP, ["gzip used 161% of a core."], ["pid 34 used 161% of a core.", "invoicer used 161%."]),
    (
        "Port 80 is held by pid 312.",
        ["pid 312 holds port 80."],
        ["pid 80 holds port 312.", "pid 312 is held by port 80."],
    ),
    (
        ORDERS,
        [
            "We refunded 120.00 for O-1 and 35 for O-2.",
            "O-2 was refunded 35.00, reference rf_2.",
            "Of the 200.00 paid for O-1, 120.00 was refunded.",
        ],
        [
            "We refunded 120.00 for O-2.",
            "We refunded 35.00 for O-1 and 120.00 for O-2.",
            "O-1 was refunded 200.00.",
            "The reference of O-1 is rf_2.",
            "订单 O-2 已退款 120.00 元。",
        ],
    ),
    (
        {"pid": 42, "blocks": 17},
        ["17 is blocked by 42.", "pid 42 blocks pid 17."],
        ["17 blocks 42.", "pid 17 blocks pid 42."],
    ),
    ({"pid": 17, "waits_for": 42}, ["17 waits for 42."], ["42 waits for 17."]),
    (
        {"host": "web-1", "errors": 90, "requests": 400},
        [
            "There are 90 errors on web-1.",
            "90 of 400 requests were errors.",
            "Errors: 90. Requests: 400.",
        ],
        ["web-1 has 400 errors."],
    ),
    ({"pid": 17, "blocked_by": [42, 43]}, ["43 blocks 17."], ["pid 17 blocks pid 42."]),
    ({"blocking_pid": 42, "blocked_pid": 17}, ["42 blocks 17."], ["17 blocks 42."]),
    ({"from": "v1.2", "to": "v1.3"}, ["It went from v1.2 to v1.3."], ["From v1.3 to v1.2."]),
    (
        {"web-1": {"cpu": 90}, "web-2": {"cpu": 5}},
        ["web-1 is at 90% and web-2 at 5%."],
        ["web-2 is at 90%."],
    ),
    ({"free_bytes": 7}, ["7 bytes are free."], ["7 TB are free."]),
]


def faults(text, evidence):
    if isinstance(evidence, str):
        return check_text(text, [Source.of_sentence(evidence)], DIAGNOSIS.plus("pid"))
    return check_text(text, [Source.of_data(evidence, "lookup")], None)


@pytest.mark.parametrize(("evidence", "text"), [(e, t) for e, true, _ in CASES for t in true])
def test_a_rewording_passes(evidence, text):
    assert faults(text, evidence) == []


@pytest.mark.parametrize(("evidence", "text"), [(e, t) for e, _, false in CASES for t in false])
def test_a_swap_is_refused(evidence, text):
    assert faults(text, evidence)


def test_the_name_of_a_number_lends_no_word():
    source = Source.of_sentence("The host was 90% busy.", percentages("the host", {"paging": 0}))
    assert check_text("The host was busy with paging.", [source], DIAGNOSIS) == ["paging"]


def test_most_swaps_that_the_rules_were_not_written_for_are_refused():
    assert sum(not faults(text, e) for e, _, false in UNSEEN for text in false) <= 4
    assert sum(bool(faults(text, e)) for e, true, _ in UNSEEN for text in true) <= 1


def pairs(values):
    return st.lists(values, min_size=2, max_size=2, unique=True)


VERBS = [("blocks", "blocked"), ("calls", "called"), ("holds", "held"), ("starves", "starved")]
NUMBERS = st.integers(1, 99_999)
NAMES = st.one_of(
    *(pairs(NUMBERS.map(form.format)) for form in ("{}", "pid {}", "web-{}", "/srv/{}")),
    pairs(st.sampled_from(["nginx", "postgres", "redis", "billing", "cart"])),
)


@given(NAMES, st.sampled_from(VERBS), st.booleans(), st.booleans())
def test_a_relation_holds_one_way_in_either_voice(names, verb, passive_evidence, passive_claim):
    def say(one, other, passive):
        return f"{other} is {verb[1]} by {one}." if passive else f"{one} {verb[0]} {other}."

    evidence = say(*names, passive_evidence)
    assert faults(say(*names, passive_claim), evidence) == []
    assert faults(say(*reversed(names), passive_claim), evidence)


@given(
    NAMES,
    pairs(st.integers(100_000, 999_999)),
    st.sampled_from(["%", " MiB", " s"]),
    st.sampled_from(["; ", ", and ", ". ", " while "]),
    st.sampled_from(["{} used {}", "{1} was used by {0}", "The usage of {} is {}"]),
)
def test_a_number_stays_with_its_subject(names, numbers, unit, joint, form):
    amounts = [f"{number}{unit}" for number in numbers]
    evidence = joint.join(map("{} used {}".format, names, amounts))
    for name, own, other in zip(names, amounts, reversed(amounts), strict=True):
        assert faults(form.format(name, own), evidence) == []
        assert faults(form.format(name, other), evidence)
