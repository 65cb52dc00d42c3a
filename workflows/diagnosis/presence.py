"""Asks a host whether the process that a diagnosis named still runs."""

from firsthand.activities.diagnosis.collect import CollectActivities
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.fleet import Route
from firsthand.diagnosis.report import Diagnosis, Focus
from firsthand.diagnosis.targets import PRESENCE
from firsthand.hosts.collecting import CollectInput
from firsthand.workflows.calls import call
from firsthand.workflows.steps import StepFailed


async def has_ended(found: Diagnosis, host_task_queue: str | None) -> bool:
    """False too where that can't be told."""
    assert found.cause and found.window
    subject, route = found.cause.subject, found.route_of_cause() or Route()
    assert subject.pid
    wanted = CollectInput(
        key=f"collect/{PRESENCE}",
        collector=PRESENCE,
        alert=found.alert.model_copy(update={"host": route.host or found.alert.host}),
        window=found.window,
        focus=Focus(pids=(subject.pid,)),
        over_ssh=route.via == "ssh",
    )
    try:
        capture: Capture = await call(
            CollectActivities.collect,
            wanted,
            "check that the process still runs",
            seconds=120,
            attempts=1,
            task_queue=host_task_queue or route.task_queue,
        )
    except StepFailed:
        return False
    if not capture.raw or capture.blind:
        return False
    return not capture.frames()[-1].processes
