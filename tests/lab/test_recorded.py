"""Recordings of real faults from the lab still get the right answer."""

import shutil
import tomllib

import pytest

from accuracy import arms, scoring
from accuracy.cases import Run
from firsthand import Diagnosis, Settings
from firsthand.diagnosis import recording
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.chain import proposal_of
from firsthand.diagnosis.conclude import conclude
from support.cli import ROOT, assert_sound
from support.linux import KINDS, template_for

CASES = sorted((ROOT / "tests/recorded").iterdir())


def diagnose(folder):
    """The workflow's two rounds, without a server."""
    source = folder / "recording"
    known = recording.load_manifest(source)
    thresholds = Settings(**tomllib.loads(Run.load(folder).config)).thresholds
    template, captures = template_for(known.kind, {}), {}
    for names in (template.base, template.extended):
        captures |= {name: recording.load_capture(source, name) for name in names}
        found = assess(Case(known.alert, known.kind, known.window, thresholds, dict(captures)))
        if not found.thin:
            break
    ending = conclude(known.alert, known.kind, found, None, None, False)
    fields = dict(found.findings) | ending._asdict() | known.model_dump(exclude={"format"})
    return Diagnosis(**fields, run=folder.name, proposal=proposal_of(known.alert, found.findings))


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_the_answer_is_right_and_nothing_is_made_up(folder):
    report = diagnose(folder)
    answer = scoring.answer_of(report, 0)
    assert_sound(report.model_dump(mode="json"))
    assert scoring.outcome(Run.load(folder).truth, answer) in ("hit", "rightly abstained")
    assert scoring.fabricated(answer, scoring.everything_in(folder / "recording")) == []
    assert report.needs and report.evidence


def test_they_cover_every_kind_of_alert():
    assert {recording.load_manifest(case / "recording").kind for case in CASES} == set(KINDS)


def named(fault):
    [folder] = [case for case in CASES if case.name.startswith(f"{fault}-")]
    return folder


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("files_hidden_under_a_mount", "Look under its mount points"),
        ("load_from_everything", "spread over"),
        ("spike_that_is_over", "The busiest now, and no cause"),
        ("gone_with_only_old_errors", "no log says why"),
        ("hung_mount", "doesn't answer"),
        ("core_dump_beside_large_logs", "which was there before"),
        ("hog_after_an_unrelated_deploy", "a coincidence"),
        ("oom_victim_is_not_the_culprit", "the victim is not what filled it"),
        ("batch_job_seen_as_cpu", "siblings, not a chain"),
    ],
)
def test_the_report_says_what_the_engineer_needs(fault, said):
    assert said in diagnose(named(fault)).model_dump_json()


def test_the_command_line_replays_one_with_a_model(address, model, monkeypatch, limits):
    monkeypatch.setenv("TEMPORAL_ADDRESS", address)
    score = arms.replayed(named("leak_in_steps"), limits)
    assert (score.outcome, score.fabricated) == ("hit", [])
    assert (score.answer.note, score.answer.tokens, score.answer.tool_calls) == ("verified", 100, 8)


def test_a_memory_recording_whose_later_look_is_named_resample_still_uses_it(
    address, monkeypatch, tmp_path
):
    monkeypatch.setenv("TEMPORAL_ADDRESS", address)
    folder = shutil.copytree(named("leak_in_steps"), tmp_path / "case")
    later = folder / "recording/processes.later.json"
    later.with_stem("resample").write_text(later.read_text().replace(later.stem, "resample"))
    later.unlink()
    score = arms.replayed(folder)
    assert (score.outcome, score.answer.confidence) == ("hit", "high")
