"""One cause's incidents: counts the effects, tells the thread, and ends with the last alert.

While it is open, its id makes every incident with that cause an effect of its lead.
"""

from contextlib import suppress
from datetime import datetime, timedelta

from temporalio import workflow

from firsthand.actions.fixes import Effects
from firsthand.actions.report import MEMO
from firsthand.activities.diagnosis.merging import EffectsInput, MergeActivities
from firsthand.activities.notices import AnnounceInput, NotifyActivities
from firsthand.core.value import Value
from firsthand.oncall import outages
from firsthand.oncall.notices import Notice
from firsthand.oncall.outages import FixEnded, Member, OutageMemo, member_key, with_effect
from firsthand.workflows.calls import call
from firsthand.workflows.steps import StepFailed
from firsthand.workflows.waiting import after, wait

GRACE_SECONDS = 5  # after an alert that had resolved, for those that were diagnosed with it

_RECORD_SECONDS = 1
_TELL_SECONDS = (5, 30, 120, 900)  # from an effect to the notice that counts it; the last repeats
_LONGEST_FIX = timedelta(days=30)
_MOST_MEMBERS = 50_000  # which fit in a payload
_MOST_EVENTS = 4000


class Outage(Value):
    """The workflow's input, and all that it carries over when it continues as new."""

    format: int = 1
    memo: OutageMemo
    notice: Notice | None  # the lead's report, if people are told
    quiet_minutes: float
    firing: dict[str, bool]  # by each member's key
    joined_at: datetime
    effects: Effects = Effects()
    told: int = 0  # how many of the effects
    notices: int = 0


@workflow.defn(name=outages.OUTAGE)
class OutageWorkflow:
    @workflow.init
    def __init__(self, outage: Outage) -> None:
        self._outage, self._memo, self._effects = outage, outage.memo, outage.effects
        self._members = set(outage.firing)
        self._firing = {key for key, firing in outage.firing.items() if firing}
        self._joined_at = outage.joined_at
        self._recorded, self._told, self._notices = (
            outage.effects.count,
            outage.told,
            outage.notices,
        )
        self._tell_at = self._next_notice() if self._told < self._recorded else None
        self._grace = after(0 if self._firing else GRACE_SECONDS)
        self._ended = False

    @workflow.run
    async def run(self, _: Outage) -> str:
        while True:
            ending = self._ending()
            if self._recorded < self._effects.count:
                await wait(self._ending, after(_RECORD_SECONDS))
                await self._record()
                if not ending and self._is_time_to_tell():
                    await self._tell()
            elif self._tell_at and (ending or self._is_time_to_tell()):
                await self._tell()
            elif ending:
                return ending
            elif self._is_long():
                workflow.continue_as_new(self._state())
            else:
                await self._wait()

    @workflow.signal(name=outages.JOIN)
    def join(self, member: Member) -> None:
        if (key := member_key(member.run)) not in self._members:
            self._members.add(key)
            self._firing.add(key)
            self._effects, self._joined_at = with_effect(self._effects, member), workflow.now()
            self._tell_at = self._tell_at or self._next_notice()
        if not member.firing:
            self._firing.discard(key)
            self._grace = after(GRACE_SECONDS)

    @workflow.signal(name=outages.RESOLVE)
    def resolve(self, member: Member) -> None:
        self._firing.discard(member_key(member.run))

    @workflow.signal(name=outages.FIX_ENDED)
    def fix_ended(self, fix: FixEnded) -> None:
        if fix.lead == self._memo.lead:
            fixed_at = workflow.now() if fix.had_effect else None
            self._memo = self._memo.model_copy(update={"fixing": False, "fixed_at": fixed_at})
            workflow.upsert_memo({MEMO: self._memo})

    @workflow.signal(name=outages.END)
    def end(self) -> None:
        self._ended = True

    def _ending(self) -> str | None:
        if not self._firing and workflow.now() >= self._grace:
            return outages.ALL_RESOLVED
        is_cancelled = workflow.cancellation_reason() is not None
        if self._ended or is_cancelled or len(self._members) > _MOST_MEMBERS:
            return "a new incident follows"
        return "no new alert" if workflow.now() >= self._quiet_at() else None

    def _quiet_at(self) -> datetime:
        """Not every sender sends resolves."""
        quiet = timedelta(minutes=self._outage.quiet_minutes)
        return self._joined_at + (_LONGEST_FIX if self._memo.fixing else quiet)

    async def _wait(self) -> None:
        def due() -> datetime:
            times = [self._quiet_at(), self._tell_at, None if self._firing else self._grace]
            return min(filter(None, times))

        until, count = due(), self._effects.count
        await wait(
            lambda: (
                self._ended or self._is_long() or (due(), self._effects.count) != (until, count)
            ),
            until,
        )

    def _is_long(self) -> bool:
        return workflow.info().get_current_history_length() > _MOST_EVENTS

    def _is_time_to_tell(self) -> bool:
        return bool(self._tell_at and workflow.now() >= self._tell_at)

    def _next_notice(self) -> datetime:
        return after(_TELL_SECONDS[min(self._notices, len(_TELL_SECONDS) - 1)])

    async def _record(self) -> None:
        self._recorded = count = self._effects.count
        given = EffectsInput(key=f"record/{count}", lead=self._memo.lead, effects=self._effects)
        with suppress(StepFailed):
            summary = "record the effects"
            await call(MergeActivities.record_effects, given, summary, seconds=20, heartbeats=False)

    async def _tell(self) -> None:
        self._told, self._tell_at, self._notices = self._effects.count, None, self._notices + 1
        if not self._outage.notice:
            return
        notice = self._outage.notice.about(self._effects)
        given = AnnounceInput(key=notice.id, thread=notice.id, notice=notice)
        with suppress(StepFailed):
            summary = "announce the effects"
            await call(
                NotifyActivities.announce, given, summary, seconds=20, attempts=20, heartbeats=False
            )

    def _state(self) -> Outage:
        return self._outage.model_copy(
            update={
                "memo": self._memo,
                "firing": {key: key in self._firing for key in sorted(self._members)},
                "joined_at": self._joined_at,
                "effects": self._effects,
                "told": self._told,
                "notices": self._notices,
            }
        )
