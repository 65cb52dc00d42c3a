import pytest

from chains import table
from chains.cases import Run, Truth
from chains.faults import FAULTS
from chains.scoring import score
from chains.truths import POSTGRES, REDIS, SERVICE, at, number

LOCK, FULL = at(POSTGRES, "lock", number(41)), at(REDIS, "memory")


def cause(target, summary, through="service:shop", verified=True, confidence="high"):
    targets = [dict(zip(("type", "id"), t.split(":"), strict=True)) for t in (through, target)]
    return {
        "target": targets[-1],
        "kind": "fault",
        "subject": {},
        "summary": summary,
        "confidence": confidence,
        "verified": verified,
        "chain": [{"target": target} for target in targets],
    }


def scored(culprits, first=None, *others):
    truth = Truth(culprits=culprits, path=[SERVICE, POSTGRES, REDIS])
    report = {"cause": first, "alternatives": list(others)}
    return score(Run(fault="f", trap=False, truth=truth, report=report))


HOLDER, MEMORY = cause("postgres:main", "41 holds a lock."), cause("redis:cache", "Out of memory.")


@pytest.mark.parametrize(
    ("culprits", "causes", "right", "confidently_wrong"),
    [
        ([LOCK], [HOLDER], True, False),
        ([LOCK], [], False, False),
        ([LOCK], [cause("postgres:main", "412 holds a lock.")], False, True),
        ([LOCK], [cause("mysql:legacy", "41 holds a lock.", confidence="low")], False, False),
        ([LOCK], [HOLDER, MEMORY], False, True),
        ([LOCK], [HOLDER, MEMORY | {"verified": False}], True, False),
        ([LOCK, FULL], [MEMORY, HOLDER], True, False),
        ([LOCK, FULL], [HOLDER, HOLDER], False, False),
        ([], [], True, False),
        ([], [HOLDER], False, True),
    ],
)
def test_a_report_must_name_every_cause_and_no_other(culprits, causes, right, confidently_wrong):
    result = scored(culprits, *causes)
    assert (result.right, result.confidently_wrong) == (right, confidently_wrong)


def test_a_link_off_the_failing_path_misses_a_target():
    result = scored([LOCK], cause("postgres:main", "41 holds a lock.", through="mysql:legacy"))
    assert result.right and result.false_links == ["mysql:legacy"]
    assert table.missed_targets([result]) == ["no false link"]


def test_a_crash_is_not_an_abstention():
    assert not score(Run(fault="f", trap=True, error="exit 1")).right


def test_a_third_of_the_faults_are_traps():
    assert 3 * sum(fault.trap for fault in FAULTS.values()) >= len(FAULTS)
