"""What users stored with a release still opens."""

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from firsthand import Diagnosis, FirsthandPlugin
from support.cli import ROOT

STORED = ROOT / "tests/stored"
HISTORIES = sorted(STORED.glob("histories/*.json"))


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: path.stem)
async def test_a_recorded_history_replays_and_its_report_opens(path):
    history = WorkflowHistory.from_json(path.stem, path.read_text())
    replayed = await Replayer(workflows=[], plugins=[FirsthandPlugin()]).replay_workflow(history)
    assert replayed.replay_failure is None
    [result] = history.events[-1].workflow_execution_completed_event_attributes.result.payloads
    assert Diagnosis.model_validate_json(result.data).reason


def test_the_histories_cover_each_way_to_end():
    ends = [WorkflowHistory.from_json("", path.read_text()).events[-1] for path in HISTORIES]
    results = [end.workflow_execution_completed_event_attributes.result.payloads[0] for end in ends]
    statuses = {Diagnosis.model_validate_json(result.data).status for result in results}
    assert statuses == {"SUCCEEDED", "UNKNOWN", "BUDGET_EXHAUSTED", "CANCELLED"}


def test_a_recording_of_format_1_is_diagnosed(cli):
    cause = cli.json("diagnose", "--from", STORED / "recording-1", code=0)["cause"]
    assert (cause["subject"]["pid"], cause["confidence"]) == (4242, "high")
