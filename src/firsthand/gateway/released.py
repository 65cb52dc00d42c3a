"""Finds the open incidents that an earlier release began, under the ids that it gave them."""

from temporalio.client import Client
from temporalio.converter import WorkflowSerializationContext

from firsthand.core.alert import Alert
from firsthand.temporal.store import runs
from firsthand.workflows.diagnosis.incident import IncidentRequest

GROUP = "firsthand.group"  # a key of an incident's memo, which earlier releases didn't set


async def is_released(client: Client, run: str) -> bool:
    found = await runs.describe(client, run)
    return bool(found and GROUP not in found.raw_info.memo.fields)


async def is_of_rule(client: Client, run: str, group: str, resolve: Alert) -> bool:
    """Earlier releases kept no rule's id, so for theirs the alert's name and shape must tell."""
    found = await runs.describe(client, run)
    if not found:
        return False
    if GROUP in found.raw_info.memo.fields:
        return bool(await found.memo_value(GROUP, type_hint=str) == group)
    alert = await _alert_of(client, run)
    return bool(
        alert
        and alert.name == resolve.name
        and resolve.labels.keys() <= alert.labels.keys()
        and alert.annotations.keys() <= {"message"}
        and not (alert.starts_at or alert.label("alertname"))
    )


async def _alert_of(client: Client, run: str) -> Alert | None:
    handle = client.get_workflow_handle(run)
    context = WorkflowSerializationContext(namespace=client.namespace, workflow_id=run)
    converter = client.data_converter.with_context(context)
    with runs.unless_gone():
        async for event in handle.fetch_history_events(page_size=1, rpc_timeout=runs.PATIENCE):
            given = event.workflow_execution_started_event_attributes.input.payloads
            decoded: list[IncidentRequest] = await converter.decode(given, [IncidentRequest])
            return decoded[0].diagnosis.alert
    return None
