"""Claims generated from the evidence of recorded faults: true rewordings, and swaps."""

import re
from functools import cache
from itertools import combinations, permutations, product

import pytest

from firsthand.claims.roles import misplaced
from firsthand.claims.sources import Source
from firsthand.claims.typed_claims import TypedClaim, UnsupportedClaim, check_typed
from firsthand.diagnosis.claims import Explanation, verify
from lab.test_recorded import CASES, diagnose

PLAIN = [
    (r"^", "The evidence shows that "),
    (r" \([a-z][^()]*\)", ""),
    (r"\bpid (\d+) \(([a-z]+)\)", r"the \2 process (pid \1)"),
    (r"\bpid (\d+) \(([a-z]+)\)", r"\2"),
    (r"\bpid\b", "process"),
    (r"\bpid ", ""),
    (r"(\d)%", r"\1 percent"),
    (r"^(.*); (.*)\.$", r"\2, and \1."),
    (r"[;:] .*", "."),
    (r"\b(used|holds|held|takes|uses)\b", r"consistently \1"),
    (r"^(pid \d+ \([^)]*\)) used (.*? of a core).*", r"\2 was used by \1."),
    (r"^(pid \d+ \([^)]*\)) used .*core, (\d+%) of.*", r"\1 accounts for \2 of the busy time."),
    (r"^(pid \d+).*; user (\d+%), kernel (\d+%)", r"\1 spent \3 in the kernel and \2 in user mode"),
    (r"^(pid \d+ \([^)]*\)) holds ([\d.]+ \w+).*", r"\2 is held by \1."),
    (r"^(pid \d+).* held ([\d.]+ MiB),.* ([\d.]+ MiB)\.", r"\1 held from \2 to \3."),
    (r"^Port (\d+) is held by (.*)\.", r"\2 holds port \1."),
    (r"^(.*) is (\d+%) full: (.*) used, (.*) free", r"With \4 free and \3 used, \1 is \2 full"),
    (r"^(.*) takes (.*?), (\d+%) of the used space on (\S+?)\. .*", r"\3 of \4 is taken by \1."),
    (r"^(\S+) uses (\d+) of its (\d+) inodes.*", r"Of the \3 inodes of \1, \2 are in use."),
    (r"^(pid \d+).* has (\d+) descr.*limit of (\d+).*", r"The limit of \1 is \3, and \2 are open."),
    (r"^(The cgroup \S+) uses (.*?) of its (.*?) limit.*", r"\1 has a \3 limit and is using \2."),
    (r"^(\w+) shows (pid \d+ \(\w+\)) at (.*)\.", r"\2 is at \3, as \1 shows."),
]
VALUES = [
    r"(?<![\w./-])\d+%",
    r"(?<![\w./-])[\d.]+ (?:[KMG]i)?B\b(?!/)",
    r"(?<![\w./-])[\d.]+ (?:[KMG]i)?B/s",
    r"(?<![\w./:@-])\d+(?![\w.%:-]| (?:[KMG]i)?B\b)",
    r"(?<!\S)/[\w/@.-]*\w",
]


@cache
def citable():
    found = []
    for report in map(diagnose, CASES):
        hypotheses = [report.cause] if report.cause else report.hypotheses
        ids = {*report.symptom_cites, *(cite for h in hypotheses for cite in h.cites)}
        found += [(report, e) for e in report.evidence if e.id in ids and not e.quoted]
    return found


def rewordings(sentence):
    return {re.sub(pattern, new, sentence) for pattern, new in PLAIN} - {sentence}


def swaps(sentence):
    """Two values of one type change places, or one takes the other's."""
    for pattern in VALUES:
        found = list(re.finditer(pattern, sentence))
        for a, b in combinations(found, 2):
            between = sentence[a.end() : b.start()]
            # Samples of one series are values of the same subject and relation.
            if a[0] != b[0] and re.search("[a-z]", re.sub(r"\w?i?B\b|then", "", between)):
                yield sentence[: a.start()] + b[0] + between + a[0] + sentence[b.end() :]
        for a, b in permutations(found, 2):
            between = sentence[min(a.end(), b.end()) : max(a.start(), b.start())]
            if a[0] != b[0] and re.search("[a-z]", re.sub(r"\w?i?B\b|then", "", between)):
                yield sentence[: a.start()] + b[0] + sentence[a.end() :]


def accepts(report, evidence, text, verify=verify, form=Explanation):
    answer = form(
        cause=report.cause.id if report.cause else "none",
        claims=[{"text": text, "cites": [evidence.id], "trust": "disputed"}],
        also_possible=[h.id for h in report.alternatives],
        gaps=[gap.id for gap in report.missing],
        new_cause=None,
    )
    return not verify(answer, report)


def test_a_true_rewording_is_never_refused_for_its_roles():
    claims = [(e, text) for _, e in citable() for text in rewordings(e.content)]
    assert len(claims) > 400
    assert [
        text for e, text in claims if misplaced(text, [Source.of_sentence(e.content, e.values)])
    ] == []


def test_few_swaps_are_accepted():
    """What passes is mostly a figure that joins a series of samples, or stands twice."""
    claims = [(report, e, text) for report, e in citable() for text in set(swaps(e.content))]
    assert len(claims) > 800
    assert sum(accepts(*claim) for claim in claims) < 0.05 * len(claims)


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_each_symptom_and_key_fact_has_values(folder):
    report = diagnose(folder)
    keys = {*report.symptom_cites, *(h.cites[0] for h in report.hypotheses)}
    assert [e.content for e in report.evidence if e.id in keys and not e.values] == []


def holds(evidence, subject, relation, value):
    claim = TypedClaim(subject=subject, relation=relation, value=value, evidence=evidence.id)
    try:
        return check_typed(claim, Source.of_sentence(evidence.content, evidence.values))
    except UnsupportedClaim:
        return None


def typed_claims():
    """Every mix of the subjects, names and values of one report, and whether it is true."""
    for report, evidence in citable():
        true = {(v.subject, v.name, v.value) for v in evidence.values}
        near = {(v.subject, v.name, v.value) for e in report.evidence for v in e.values}
        for claim in product(*map(set, zip(*near, strict=True))):
            if any(sum(map(str.__eq__, claim, one)) >= 2 for one in true):
                yield evidence, claim, claim in true


def test_a_typed_claim_with_one_part_changed_is_refused_or_only_rounded():
    claims = list(typed_claims())
    assert len(claims) > 1000
    assert [claim for e, claim, true in claims if true and not holds(e, *claim)] == []
    passed = [(c, found) for e, c, true in claims if not true and (found := holds(e, *c))]
    assert sorted((claim[2], found.value) for claim, found in passed) == [
        ("0", "0%"),
        ("0", "0%"),
        ("55.0 MiB/s", "54.7 MiB/s"),
    ]
