"""What users stored with a release still opens."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from firsthand import ActionReport, AgentReport, Diagnosis, FirsthandPlugin, Refund, Settings
from firsthand.actions.fixes import Fix
from firsthand.activities.agents.messages import AdvanceInput
from firsthand.activities.ops.journal import Journal
from firsthand.agents.loop import Turn, advance
from firsthand.agents.needs import Terms
from firsthand.config import home
from firsthand.encryption import Codec
from firsthand.oncall.scorecard import Mark
from firsthand.plugin import roster_for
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


def histories_in(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [WorkflowHistory.from_json(one["id"], one["history"]) for one in json.loads(data)]


@pytest.mark.parametrize("path", sorted(STORED.glob("a*s/*.json*")), ids=lambda path: path.stem)
async def test_the_histories_of_an_action_agent_or_incident_replay_and_their_reports_open(path):
    plugin = FirsthandPlugin(roles=["diagnosis", "payments", "agents"])
    kinds = {
        "firsthand.action": ActionReport,
        "firsthand.submit": ActionReport,
        "firsthand.fix": Fix,
        "firsthand.incident": Fix,
        "firsthand.agent": AgentReport,
    }
    for history in histories_in(path):
        replayed = await Replayer(workflows=[], plugins=[plugin]).replay_workflow(history)
        assert replayed.replay_failure is None
        kind = history.events[0].workflow_execution_started_event_attributes.workflow_type.name
        ending = history.events[-1].workflow_execution_completed_event_attributes
        for result in ending.result.payloads if kind in kinds else []:
            assert kinds[kind].model_validate_json(result.data).reason


@pytest.mark.parametrize("path", sorted(STORED.glob("agents/*pause*")), ids=lambda path: path.stem)
def test_a_refund_agent_that_was_left_open_at_any_turn_goes_on_as_it_did(path):
    agent, given, compared = roster_for(Settings(), ["payments"]).named("refund"), {}, set()
    for event in (event for history in histories_in(path) for event in history.events):
        scheduled = event.activity_task_scheduled_event_attributes
        if scheduled.activity_type.name == "firsthand.agent.advance":
            given[event.event_id] = AdvanceInput.model_validate_json(
                scheduled.input.payloads[0].data
            )
        completed = event.activity_task_completed_event_attributes
        if then := given.pop(completed.scheduled_event_id, None):
            was = Turn.model_validate_json(completed.result.payloads[0].data).need
            now = advance(agent, Terms(), then.state, then.outcome, then.at).need
            assert (now.kind, getattr(now, "status", 0)) == (was.kind, getattr(was, "status", 0))
            assert now.kind != "act" or now.request.id == was.request.id
            compared.add(now.kind)
    assert compared == {"work", "ask", "act", "end"}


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


async def test_a_mark_of_format_1_opens_from_an_encrypted_payload_of_format_1():
    sealed = Payload.FromString((STORED / "alerts/1-mark.encrypted").read_bytes())
    [payload] = await Codec([bytes(32)]).decode([sealed])
    mark = Mark.model_validate_json(payload.data)
    assert (mark.run, mark.right, mark.confidence) == ("alert-HighCPU", True, "high")
