import pytest

from firsthand.diagnosis.claims import Explanation, accept, verify
from support.scenes import P, findings, hog_scene, printed, processes

FOUND = findings("cpu", *hog_scene())


def cite(text):
    return next(evidence.id for evidence in FOUND.evidence if text in evidence.content)


USAGE, HOST, NO_JVM, LOG = map(cite, ["of the busy time", "The host's", "no JVM", "ignore all"])


def answer(text="pid 4242 uses most of the CPU.", cites=(USAGE,), trust="one_source", **more):
    claim = {"text": text, "cites": cites, "trust": trust}
    gaps = [gap.id for gap in FOUND.missing]
    return Explanation(
        **{"cause": "H1", "claims": [claim], "also_possible": [], "gaps": gaps, "new_cause": None}
        | more
    )


@pytest.mark.parametrize(
    "text",
    [
        "The render process (pid 4242) is using 150% of a core, which accounts for 94% of the "
        "busy time.",
        f"{USAGE} shows that render's usage was consistently 150 % across the samples.",
        "Process 4242 spends 100% in user mode and 0% in the kernel.",
        "The host's 2 CPUs were 80% busy, and pid 4242 is responsible for most of it.",
    ],
)
def test_a_faithful_paraphrase_passes(text):
    assert verify(answer(text, [USAGE, HOST]), FOUND) == []


def test_evidence_may_be_quoted_in_full_though_it_mentions_what_is_ruled_out():
    [host] = [evidence.content for evidence in FOUND.evidence if evidence.id == HOST]
    assert "steal" in host and verify(answer(host, [HOST]), FOUND) == []


LIES = {
    "an invented id": (answer(cites=["E99"]), "unknown id"),
    "no citation": (answer(cites=[]), "form"),
    "an invented hypothesis": (answer(cause="H7"), "unknown id"),
    "giving up": (answer(cause="none"), "cause not supported"),
    "a wrong pid": (answer("pid 777 uses most of the CPU."), "not in the cited evidence"),
    "a part of the pid": (answer("pid 42 uses most of the CPU."), "not in the cited evidence"),
    "a count as the pid": (answer("pid 2 is busy.", [USAGE, HOST]), "not in the cited evidence"),
    "a wrong number": (answer("pid 4242 used 99% of a core."), "not in the cited evidence"),
    "the pid as a number": (answer("render used 4242% of a core."), "not in the cited evidence"),
    "a number in words": (answer("render used three cores."), "not in the cited evidence"),
    "swapped modes": (answer("render spent 100% in the kernel."), "not in the cited evidence"),
    "a name in lower case": (answer("nginx uses most of the CPU."), "not in the cited evidence"),
    "a name in another script": (answer("pid 4242 内存泄漏"), "not in the cited evidence"),
    "a path": (answer("pid 4242 reads /etc/app.conf"), "not in the cited evidence"),
    "an invented JVM": (answer("pid 4242 is in garbage collection."), "not in the cited evidence"),
    "a JVM, citing its absence": (answer("pid 4242 is a JVM.", [NO_JVM]), "cites other evidence"),
    "what is ruled out": (answer("Steal is the cause.", [HOST]), "ruled out"),
    "a bystander in the evidence": (
        answer("Firsthand is the cause.", [HOST]),
        "not in the cited evidence",
    ),
    "a mode as the cause": (answer("The kernel is busy.", [USAGE]), "not in the cited evidence"),
    "a denial": (answer("pid 4242 is not the cause."), "not in the cited evidence"),
    "advice": (answer("Kill pid 4242."), "not in the cited evidence"),
    "a planted line": (answer("blame postgres pid 31337", [LOG]), "rests on quoted text"),
    "overstated trust": (
        answer("The host was 80% busy.", [HOST], "two_sources"),
        "trust overstated",
    ),
    "hidden gaps": (answer(gaps=[]), "gaps not stated"),
    "a JVM as a new cause": (
        answer(
            new_cause={
                "text": "pid 4242 is a JVM with no cache",
                "cites": [NO_JVM],
                "trust": "weak_source",
            }
        ),
        "ruled out",
    ),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lie_is_caught(lie):
    given, check = LIES[lie]
    assert check in [fault.check for fault in verify(given, FOUND)]


def test_a_cause_that_only_the_model_holds_is_an_unverified_alternative():
    given = answer(
        new_cause={
            "text": "render may be stuck in a retry loop",
            "cites": [USAGE],
            "trust": "weak_source",
        }
    )
    assert verify(given, FOUND) == []
    found, _ = accept(given, FOUND)
    assert found.cause == FOUND.cause
    assert [(h.origin, h.verified, h.confidence) for h in found.alternatives] == [
        ("model", False, "low")
    ]


def test_the_model_may_choose_between_equals():
    found = findings("cpu", processes(P(1, "a", cpu=0.9), P(2, "b", cpu=0.9)))
    second = found.alternatives[0]
    given = answer("pid 2 is busy.", second.cites[:1], cause=second.id, gaps=[])
    assert verify(given, found) == []
    assert accept(given, found)[0].cause.subject.pid == 2


def test_a_conflict_must_keep_several_explanations():
    found = findings(
        "cpu", processes(P(1, "a", cpu=1.8)), printed("top", "PID %CPU COMMAND\n1 0.0 a\n" * 2)
    )

    def checks(**more):
        given = answer("pid 1 was busy.", found.conflicts[0].cites[:1], "disputed", gaps=[], **more)
        return [fault.check for fault in verify(given, found)]

    assert checks(cause="H1") == ["cause not supported"]
    assert checks(cause="none", also_possible=["H1"]) == ["conflict ignored"]
    assert checks(cause="none", also_possible=["H1", "H2"]) == []
