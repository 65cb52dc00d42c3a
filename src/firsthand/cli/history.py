"""Reads a run's captures back from its history, which works from any machine."""

from temporalio.client import Client

from firsthand.diagnosis.capture import Capture

_COLLECTING = ("firsthand.collect", "firsthand.replay")


async def captures(client: Client, run: str) -> list[Capture]:
    scheduled, found = set(), []
    async for event in client.get_workflow_handle(run).fetch_history_events():
        if event.activity_task_scheduled_event_attributes.activity_type.name in _COLLECTING:
            scheduled.add(event.event_id)
        completed = event.activity_task_completed_event_attributes
        if completed.scheduled_event_id in scheduled:
            found += await client.data_converter.decode(completed.result.payloads, [Capture])
    return found
