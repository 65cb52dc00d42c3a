"""People's signals as Temporal recorded them. A workflow knows only when a worker got to each."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.converter import WorkflowSerializationContext

from firsthand.actions.approvals import DECISIONS, Attempt, Objected, read_signal
from firsthand.activities.actions.messages import ATTACH, WAKE
from firsthand.temporal.store import runs

_UNNUMBERED = (ATTACH, WAKE, "recheck")
_MAX_DECISIONS = 20
_TAIL = 3  # batches of events in a page


class _Signal(NamedTuple):
    run: str
    event: HistoryEvent
    seen: bool  # by a worker

    @property
    def name(self) -> str:
        return self.event.workflow_execution_signaled_event_attributes.signal_name

    @property
    def at(self) -> datetime:
        return self.event.event_time.ToDatetime(UTC)

    async def arguments(self, client: Client) -> list[bytes]:
        given = self.event.workflow_execution_signaled_event_attributes.input.payloads
        context = WorkflowSerializationContext(namespace=client.namespace, workflow_id=self.run)
        raw = await client.data_converter.with_context(context).decode(
            given, [RawValue] * len(given)
        )
        return [value.payload.data for value in raw]


async def _signals(client: Client, run: str, run_id: str) -> list[_Signal]:
    events, seen_up_to = [], 0
    handle = client.get_workflow_handle(run, run_id=run_id)
    async for event in handle.fetch_history_events(rpc_timeout=runs.PATIENCE):
        seen_up_to = event.workflow_task_completed_event_attributes.started_event_id or seen_up_to
        if event.HasField("workflow_execution_signaled_event_attributes"):
            events.append(event)
    signals = [_Signal(run, event, event.event_id < seen_up_to) for event in events]
    return [signal for signal in signals if signal.name not in _UNNUMBERED]


async def times(
    client: Client, run: str, run_id: str, attempts: Iterable[Attempt]
) -> dict[int, datetime]:
    """When each was sent, by its number."""
    if not (wanted := {attempt.number for attempt in attempts if attempt.number}):
        return {}
    numbered = enumerate(await _signals(client, run, run_id), 1)
    return {n: await _first_recorded(client, signal) for n, signal in numbered if n in wanted}


async def _first_recorded(client: Client, signal: _Signal) -> datetime:
    """A fix or an agent passes decisions on, and may have waited for a worker to do so."""
    sender = signal.event.workflow_execution_signaled_event_attributes.external_workflow_execution
    if sender.workflow_id and signal.name in DECISIONS:
        with runs.unless_gone():
            value = await signal.arguments(client)
            for first in reversed(await _signals(client, sender.workflow_id, sender.run_id)):
                earlier = first.name == signal.name and first.at <= signal.at
                if earlier and await first.arguments(client) == value:
                    return first.at
    return signal.at


async def decisions(client: Client, run: str, run_id: str, unseen: bool = False) -> list[Attempt]:
    """The latest, or only those that no worker has got to. Nothing in them has been checked."""
    signals = [s for s in await _signals(client, run, run_id) if not (unseen and s.seen)]
    found = []
    for signal in [s for s in signals if s.name in DECISIONS][-_MAX_DECISIONS:]:
        with suppress(Objected):
            fields = read_signal(await signal.arguments(client))
            found.append(Attempt.as_sent(signal.name, fields, signal.at))
    return found


async def rejection_came_first(client: Client, run: str, run_id: str, activity_id: str) -> bool:
    """Whether a rejection came while the workflow was deciding on this activity.

    Temporal holds such a signal back, and files it after the activity, with its earlier time.
    """
    request = GetWorkflowExecutionHistoryReverseRequest(
        namespace=client.namespace,
        execution=WorkflowExecution(workflow_id=run, run_id=run_id),
        maximum_page_size=_TAIL,
    )
    rejected_at = []
    while True:
        page = await client.workflow_service.get_workflow_execution_history_reverse(
            request, retry=True, timeout=runs.PATIENCE
        )
        for event in page.history.events:
            at = event.event_time.ToNanoseconds()
            if event.workflow_execution_signaled_event_attributes.signal_name == "reject":
                rejected_at.append(at)
            elif event.activity_task_scheduled_event_attributes.activity_id == activity_id:
                return any(rejected < at for rejected in rejected_at)
        if not page.next_page_token:
            return False
        request.next_page_token = page.next_page_token
