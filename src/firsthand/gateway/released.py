"""Finds the open incidents that an earlier release began, under the ids that it gave them."""

from temporalio.client import Client

from firsthand.core.alert import Alert
from firsthand.temporal.records.incidents import GROUP
from firsthand.temporal.store import runs
from firsthand.workflows.diagnosis.incident import IncidentRequest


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
    with runs.unless_gone():
        return (await runs.input_of(client, run, None, IncidentRequest)).diagnosis.alert
    return None
