"""What users stored with a release still opens."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from firsthand import ActionReport, Diagnosis, FirsthandPlugin, Refund
from firsthand.actions.fixes import Fix
from firsthand.activities.ops.journal import Journal
from firsthand.config import home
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


@pytest.mark.parametrize("path", sorted(STORED.glob("actions/*.json")), ids=lambda path: path.stem)
async def test_the_histories_of_an_action_replay_and_their_reports_open(path):
    plugin = FirsthandPlugin(roles=["diagnosis", "payments"])
    kinds = {
        "firsthand.action": ActionReport,
        "firsthand.submit": ActionReport,
        "firsthand.fix": Fix,
    }
    for stored in json.loads(path.read_text()):
        history = WorkflowHistory.from_json(stored["id"], stored["history"])
        replayed = await Replayer(workflows=[], plugins=[plugin]).replay_workflow(history)
        assert replayed.replay_failure is None
        kind = history.events[0].workflow_execution_started_event_attributes.workflow_type.name
        ending = history.events[-1].workflow_execution_completed_event_attributes
        for result in ending.result.payloads if kind in kinds else []:
            assert kinds[kind].model_validate_json(result.data).reason


async def test_a_ledger_journal_and_audit_of_format_1_still_know_their_keys(office, cli):
    shutil.copytree(STORED / "home-1", home(), dirs_exist_ok=True)
    with closing(sqlite3.connect(home() / "ledger.db")) as db:
        db.executescript((home() / "ledger.sql").read_text())
    [record] = cli.json("audit", "--payment", "p-1")["records"]
    report = await office.run(Refund(payment="p-1", amount=12000, currency="CNY"), "return-1")
    assert (report.status, report.repeat) == ("SUCCEEDED", True)
    assert report.provider_ref == record["provider_ref"]
    [claim] = home().glob("journal/*.claim.json")
    entry, at_work = Journal(claim.parent).read(claim.name.partition(".")[0])
    assert (entry.state, entry.facts, at_work) == ("done", {"signal": "SIGTERM"}, False)


def test_a_recording_of_format_1_is_diagnosed(cli):
    cause = cli.json("diagnose", "--from", STORED / "recording-1", code=0)["cause"]
    assert (cause["subject"]["pid"], cause["confidence"]) == (4242, "high")
