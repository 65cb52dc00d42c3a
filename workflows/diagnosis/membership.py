"""An incident's part in a storm: share a diagnosis → join its cause's outage, or else lead it"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from firsthand.actions.report import MEMO
from firsthand.activities.diagnosis.merging import JoinInput, MergeActivities, Share, ShareInput
from firsthand.core.alert import Alert
from firsthand.core.text import markdown, one_line
from firsthand.core.value import Keyed, Value
from firsthand.diagnosis.report import Diagnosis
from firsthand.oncall import outages
from firsthand.oncall.notices import Notice, title_of
from firsthand.oncall.outages import FixEnded, Member, OutageMemo, member_key
from firsthand.workflows.diagnosis.outage import GRACE_SECONDS, Outage, OutageWorkflow
from firsthand.workflows.waiting import BackOff, after, until_true, wait

Out = TypeVar("Out")

_JOIN_TRIES = 20
_LONGEST_WAIT = 30  # seconds between two looks at another run's diagnosis


class Membership:
    """If any step of it fails, the incident goes on alone, with its own thread and fix."""

    def __init__(self, alert: Alert, received: datetime, is_resolved: Callable[[], bool]) -> None:
        self._alert, self._received, self._is_resolved = alert, received, is_resolved
        self._run = workflow.info().workflow_id
        self._symptom: str | None = None
        self._led: workflow.ChildWorkflowHandle[Any, str] | None = None
        self._counted_as_firing = False
        self.outage: str | None = None
        self.effect_of: str | None = None

    async def share(self, is_cancelled: Callable[[], bool]) -> Share | None:
        """Another run's diagnosis, or this run's turn to make one."""
        given = ShareInput(key="share", run=self._run, alert=self._alert, received=self._received)
        back_off = BackOff()
        while not is_cancelled():
            if not (share := await _call(MergeActivities.share, given, "look for a diagnosis")):
                break
            self._symptom = share.symptom
            if share.diagnosis or share.since:
                return share
            await wait(is_cancelled, min(back_off.next(), after(_LONGEST_WAIT)))
        return None

    async def join(self, found: Diagnosis, fix: bool, notice: Notice | None, own: bool) -> None:
        """`notice` is its report, if people are told. `own` is whether it made the diagnosis."""
        brief = found.model_copy(update={"evidence": (), "alternatives": (), "ruled_out": ()})
        back_off = BackOff(first=0.5)
        for attempt in range(_JOIN_TRIES if self._symptom else 0):
            member = self._member(found.alert)
            values = {"symptom": self._symptom, "fix": fix, "notify": bool(notice)}
            given = JoinInput.model_validate(
                values | {"key": "join", "member": member, "diagnosis": brief}
            )
            if not (joined := await _call(MergeActivities.join, given, "look for its outage")):
                return
            if joined.vacant and (own or attempt > 1):  # else the run that diagnosed is about to
                fixes = bool(fix and found.proposal)
                outage = Outage(
                    memo=OutageMemo(lead=self._run, has_fix=fixes, fixing=fixes),
                    notice=notice,
                    quiet_minutes=joined.quiet_minutes,
                    firing={member_key(self._run): member.firing},
                    joined_at=workflow.now(),
                )
                self._led = await _start(joined.outage, outage, member.title)
            if joined.lead or self._led:
                self.outage, self.effect_of = joined.outage, joined.lead
                self._counted_as_firing = member.firing
                return
            await wait(lambda: False, back_off.next())

    async def wait_for_others(self) -> None:
        """Before a fix. If its own alert has resolved, it waits to see whether any other fires."""
        if self._led and self._is_resolved():
            await self.pass_on_resolve()
            await wait(self._led.done, after(2 * GRACE_SECONDS))

    @property
    def all_resolved(self) -> bool:
        if not self._led:
            return self._is_resolved()
        if not self._led.done():
            return False
        # An outage that ended in another way no longer knows of its alerts.
        ended_well = not self._led.cancelled() and not self._led.exception()
        return (ended_well and self._led.result() == outages.ALL_RESOLVED) or self._is_resolved()

    @property
    def owes_a_resolve(self) -> bool:
        return self._counted_as_firing and self._is_resolved()

    async def pass_on_resolve(self) -> None:
        """Once this run has ended, the gateway tells the outage itself."""
        if self.owes_a_resolve:
            self._counted_as_firing = False
            await self._signal(outages.RESOLVE, Member(run=self._run, firing=False))

    async def until_all_resolved(self) -> None:
        await until_true(lambda: self.owes_a_resolve or self.all_resolved)
        await self.pass_on_resolve()
        await until_true(lambda: self.all_resolved)

    async def end_fix(self, had_effect: bool) -> None:
        if self._led and not self._led.done():
            await self._signal(outages.FIX_ENDED, FixEnded(lead=self._run, had_effect=had_effect))

    def _member(self, alert: Alert) -> Member:
        firing = alert.status == "firing" and not self._is_resolved()
        return Member(run=self._run, title=one_line(title_of(alert), 120), firing=firing)

    async def _signal(self, name: str, given: Value) -> None:
        assert self.outage
        with suppress(FailureError):  # it has ended
            await workflow.get_external_workflow_handle(self.outage).signal(name, given)


async def _start(
    name: str, outage: Outage, title: str
) -> workflow.ChildWorkflowHandle[Any, str] | None:
    """None if another incident got there first."""
    with suppress(WorkflowAlreadyStartedError):
        led = await workflow.start_child_workflow(
            OutageWorkflow.run,
            outage,
            id=name,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            memo={MEMO: outage.memo},
            static_summary=markdown(f"Effects of {title}"),
        )
        led.add_done_callback(_forget)
        return led
    return None


def _forget(task: "asyncio.Task[str]") -> None:
    """Or asyncio would log the error of an outage that was terminated."""
    if not task.cancelled():
        task.exception()


async def _call(method: Callable[..., Awaitable[Out]], given: Keyed, summary: str) -> Out | None:
    """A local activity, so that an effect takes a single workflow task."""
    start: Any = workflow.execute_local_activity
    with suppress(FailureError):
        result: Out = await start(
            method,
            given,
            summary=summary,
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(maximum_attempts=4),
        )
        return result
    return None
