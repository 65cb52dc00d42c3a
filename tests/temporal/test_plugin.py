"""Firsthand inside a user's own client and worker."""

import asyncio
import os
import sys
import uuid
from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.worker import Worker

from firsthand import (
    Alert,
    Budget,
    DiagnoseRequest,
    DiagnoseWorkflow,
    Diagnosis,
    FirsthandPlugin,
    InputError,
    Settings,
    Stop,
)
from firsthand.extend import Frame, Seen
from support import scenes, users_app
from support.cli import ROOT, Cli
from support.temporal import diagnose, started

ELSEWHERE = Alert(name="HighCPU", host="elsewhere.invalid")


async def test_one_line_keeps_the_users_converter_codec_and_activities(
    address, namespace, tmp_path, cli
):
    converter = replace(
        DataConverter.default,
        payload_converter_class=users_app.Converter,
        payload_codec=users_app.Squeeze(),
    )
    client = await Client.connect(
        address, namespace=namespace, data_converter=converter, plugins=[FirsthandPlugin()]
    )
    name, folder = uuid.uuid4().hex, scenes.record(tmp_path / "r", scenes.hog_scene())
    async with Worker(
        client, task_queue=name, workflows=[users_app.Triage], activities=[users_app.collect]
    ):
        answer = await client.execute_workflow(
            users_app.Triage.run, str(folder), id=name, task_queue=name
        )
    assert answer == complex(4242, 1)  # which only the user's converter can carry
    history = await client.get_workflow_handle(f"{name}-child").fetch_history()
    results = [e.activity_task_completed_event_attributes.result.payloads for e in history.events]
    assert {p.metadata["encoding"] for payloads in results for p in payloads} == {b"squeezed"}
    # The command line has no codec, and says so.
    rows = {row["run"]: row["reason"] for row in cli.json("runs", code=0)["runs"]}
    assert "payload codec" in rows[f"{name}-child"]
    assert "payload codec" in cli.json("show", f"{name}-child", code=2)["error"]


async def test_the_example_worker_serves_a_client_that_sends_plain_json(address):
    with Cli([sys.executable, ROOT / "worker.py"], TEMPORAL_ADDRESS=address) as worker:
        worker.start()
        client = await Client.connect(address)
        report = await client.execute_workflow(
            "firsthand.diagnose",
            {"alert": {"name": "HighCPU"}},
            id=uuid.uuid4().hex,
            task_queue="firsthand",
            execution_timeout=timedelta(seconds=60),
        )
    assert (report["status"], report["reason"]) == (
        "UNKNOWN",
        "Nothing was collected: the alert names no host.",
    )


async def test_roles_put_collection_on_a_queue_of_its_own(address):
    queue = uuid.uuid4().hex
    on_host = await Client.connect(address, plugins=[FirsthandPlugin(roles=["host"])])
    worker = Worker(on_host, task_queue=queue)
    assert not worker.config(active_config=True)["workflows"]
    async with worker:
        report = await diagnose(
            address,
            FirsthandPlugin(roles=["diagnosis"]),
            alert=Alert(name="fd", host="localhost"),
            host_task_queue=queue,
        )
    assert "open_files" in report.coverage


async def test_the_plugin_on_a_worker_alone_is_refused(address):
    with pytest.raises(InputError, match="belongs on the client"):
        Worker(await Client.connect(address), task_queue="any", plugins=[FirsthandPlugin()])


def test_an_unknown_role_is_refused():
    with pytest.raises(InputError, match="Choose from: diagnosis, host"):
        FirsthandPlugin(roles=["hosts"])


async def test_a_broken_extension_is_a_gap_and_a_command_is_context(address):
    def broken(*_):
        raise KeyError("token=hunter2")

    settings = Settings(
        collectors={"note": {"command": ["echo", "$HOME; *"]}, "flood": {"command": ["yes"]}},
        templates={"other": {"base": ["broken", "note", "flood"]}},
    )
    plugin = FirsthandPlugin(settings, collectors={"broken": broken}, hypotheses=[broken])
    report = await diagnose(address, plugin, alert=Alert(name="Odd", host="localhost"))
    assert [gap.source for gap in report.missing] == ["analysis", "broken", "flood"]
    assert (report.evidence[0].content, report.evidence[0].quoted) == ("$HOME; *", True)
    assert "hunter2" not in report.model_dump_json()


async def test_captures_never_overflow_a_payload(address):
    def noisy(host, request):
        return Seen(
            [
                Frame(
                    host.now(),
                    {"stdout": "".join(os.urandom(40).hex() + "\n" for _ in range(9000))},
                )
            ],
            "noise",
        )

    names = [f"noisy{number}" for number in range(12)]
    plugin = FirsthandPlugin(
        Settings(templates={"other": {"base": names}}), collectors=dict.fromkeys(names, noisy)
    )
    report = await diagnose(address, plugin, alert=Alert(name="Odd", host="localhost"))
    assert {gap.reason for gap in report.missing} == {
        "its output was cut to fit the size limit",
        "it didn't fit beside the others",
    }


async def test_every_activity_has_a_timeout_bounded_retries_a_summary_and_a_stable_key(address):
    keys = []
    for _ in range(2):
        async with started(address, alert=ELSEWHERE) as handle:
            await handle.result()
        events = [
            e
            for e in (await handle.fetch_history()).events
            if e.HasField("activity_task_scheduled_event_attributes")
        ]
        scheduled = [event.activity_task_scheduled_event_attributes for event in events]
        assert all(
            s.start_to_close_timeout.seconds and s.retry_policy.maximum_attempts == 3
            for s in scheduled
        )
        assert all(event.user_metadata.summary.data for event in events)
        keys.append([s.activity_id for s in scheduled])
    assert keys[0] == keys[1] and len(set(keys[0])) == 6


@pytest.mark.parametrize("limit", [{"max_steps": 3}, {"max_tool_cost": 1}, {"max_wall_time": 1}])
@pytest.mark.alone
async def test_a_budget_that_runs_out_is_a_result(address, limit):
    report = await diagnose(address, budget=Budget(**limit))
    assert (report.status, report.cause) == (Stop.BUDGET_EXHAUSTED, None)
    assert next(iter(limit)) in report.reason


async def test_a_cancel_is_a_result(address):
    async with started(address) as handle:
        while "collect processes" not in (await handle.query(DiagnoseWorkflow.progress)).running:
            await asyncio.sleep(0.05)
        await handle.cancel()
        report = await handle.result()
    assert isinstance(report, Diagnosis) and report.status is Stop.CANCELLED


async def test_a_recording_that_the_worker_cannot_read_is_unknown(address):
    request = DiagnoseRequest(alert=ELSEWHERE, recording="/nonexistent")
    report = await diagnose(address, **dict(request))
    assert report.status is Stop.UNKNOWN and "is no recording" in report.reason
