"""A fix passes its signals on to its action."""

import pytest

from firsthand import Alert, DiagnoseRequest
from firsthand.workflows.diagnosis.fix import FixRequest, FixWorkflow
from support import scenes
from support.office import ending, until


@pytest.mark.parametrize(("how", "status"), [("reject", "FAILED"), ("cancel", "CANCELLED")])
async def test_a_fix_that_is_stopped_stops_its_action(office, tmp_path, how, status):
    plugin = {"roles": ["diagnosis"], "actions": [scenes.MadeUpKill()]}
    await office.open(plugin)
    folder = str(scenes.record(tmp_path / "r", scenes.hog_scene()))
    diagnosis = DiagnoseRequest(alert=Alert(name="HighCPU", host="web-1"), recording=folder)
    handle = await office.client.start_workflow(
        FixWorkflow.run,
        FixRequest(diagnosis=diagnosis, requester="bob"),
        id=office.queue,
        task_queue=office.queue,
        start_signal="approve",
        start_signal_args=[{"by": "alice"}],
    )

    async def asking():
        found = await handle.query(FixWorkflow.status)
        assert found.status != "SUCCEEDED"
        return found.action if found.wakes_at else None

    decision = {"request": (await until(asking)).request, "by": "alice"}
    await (handle.cancel() if how == "cancel" else handle.signal(how, decision))
    fix = await handle.result()
    assert ending(fix) == ending(fix.action) == (status, "none") and not fix.action.open
    assert [attempt.refused for attempt in fix.attempts] == ["early"]
