"""Reads what a run saw back from its history, which works from any machine."""

from typing import TypeVar

from temporalio.client import Client

from firsthand.activities.agents.messages import ADVANCE
from firsthand.agents.report import AgentReport
from firsthand.agents.runtime.state import Step
from firsthand.core.value import Value
from firsthand.diagnosis.capture import Capture
from firsthand.temporal.store.runs import unless_gone

V = TypeVar("V", bound=Value)

_COLLECTING = ("firsthand.collect", "firsthand.history", "firsthand.replay")


class _Closed(Value):
    """The part of a turn that the trace is made of."""

    steps: tuple[Step, ...] = ()


async def captures(client: Client, run: str) -> list[Capture]:
    """None are left once the run has been deleted."""
    with unless_gone():
        return (await _results(client, run, None, _COLLECTING, Capture))[0]
    return []


async def with_whole_trace(client: Client, report: AgentReport) -> AgentReport:
    """A report holds only the latest steps of a very long run."""
    steps, run_id = {step.number: step for step in report.trace}, None
    with unless_gone():
        while steps and 1 not in steps and run_id != "":
            turns, run_id = await _results(client, report.run, run_id, (ADVANCE,), _Closed)
            steps |= {step.number: step for turn in turns for step in turn.steps}
    return report.model_copy(update={"trace": tuple(steps[number] for number in sorted(steps))})


async def _results(
    client: Client, run: str, run_id: str | None, activities: tuple[str, ...], kind: type[V]
) -> tuple[list[V], str]:
    """Also the id of the run that this one continues, if any."""
    scheduled, found, earlier = set(), [], ""
    async for event in client.get_workflow_handle(run, run_id=run_id).fetch_history_events():
        started = event.workflow_execution_started_event_attributes
        earlier = earlier or started.continued_execution_run_id
        if event.activity_task_scheduled_event_attributes.activity_type.name in activities:
            scheduled.add(event.event_id)
        completed = event.activity_task_completed_event_attributes
        if completed.scheduled_event_id in scheduled:
            found += await client.data_converter.decode(completed.result.payloads, [kind])
    return found, earlier
