"""One action at a time on a resource. There is no lease: time alone never frees it."""

from contextlib import suppress

from temporalio import workflow
from temporalio.exceptions import FailureError

from firsthand.actions.lock import LockRequest, LockState
from firsthand.actions.report import MEMO
from firsthand.activities.actions import locking
from firsthand.activities.actions.messages import ACQUIRE, LOCK, RELEASE, WAKE, LockGrant, LockStep
from firsthand.workflows.calls import call
from firsthand.workflows.steps import StepFailed
from firsthand.workflows.waiting import BackOff, after, through_cancel, wait

_MAX_WAITING = 40  # any more keep asking, and get a place when there is one
_REST = 2  # seconds between two checks of the holder that waiters prompt


@workflow.defn(name=LOCK)
class LockWorkflow:
    @workflow.init
    def __init__(self, state: LockState) -> None:
        self._holder, self._waiting = state.holder, list(state.waiting)
        self._task_queue = state.task_queue
        self._holder_knows = False
        self._doubted = False
        self._used = False
        self._checked = workflow.now()

    @workflow.run
    async def run(self, state: LockState) -> None:
        await through_cancel(self._serve(), lambda: None)
        if self._holder:
            # To the holder's queue, since the last one's worker may be gone.
            queue = self._holder.task_queue
            state = LockState(task_queue=queue, holder=self._holder, waiting=tuple(self._waiting))
            workflow.continue_as_new(
                state, task_queue=queue, memo={MEMO: LockState(holder=self._holder)}
            )

    async def _serve(self) -> None:
        await wait(lambda: self._holder or self._used, after(30))
        while self._holder and not self._should_move(self._holder):
            await self._tend(self._holder)

    def _should_move(self, holder: LockRequest) -> bool:
        elsewhere = holder.task_queue != self._task_queue
        return elsewhere or workflow.info().is_continue_as_new_suggested()

    async def _tend(self, holder: LockRequest) -> None:
        if not self._holder_knows:
            self._remember()
            try:
                await workflow.get_external_workflow_handle(holder.order.run).signal(WAKE)
            except FailureError:
                self._doubted = True
        back_off = BackOff(first=5)
        while self._holder is holder and not self._should_move(holder):
            await wait(lambda: self._holder is not holder or self._doubted, back_off.next())
            if self._holder is holder and not await self._needs_it(holder):
                self._release(holder)

    async def _needs_it(self, holder: LockRequest) -> bool:
        self._doubted, self._checked = False, workflow.now()
        given = LockStep(key=f"{holder.order.operation}/watch", order=holder.order, ticket=holder)
        with suppress(StepFailed):
            turn = await call(
                locking.watch, given, "check the holder", seconds=15, heartbeats=False
            )
            return turn.behind is not None or self._holder is not holder
        return True

    def _remember(self) -> None:
        workflow.upsert_memo({MEMO: LockState(holder=self._holder)})

    def _release(self, ticket: LockRequest) -> None:
        self._waiting = [waiter for waiter in self._waiting if not ticket.covers(waiter)]
        if self._holder and ticket.covers(self._holder):
            self._holder = self._waiting.pop(0) if self._waiting else None
            self._holder_knows, self._checked = False, workflow.now()

    @workflow.update(name=ACQUIRE)
    def acquire(self, ticket: LockRequest) -> LockGrant:
        self._used = True
        if not self._holder or ticket.covers(self._holder):
            if ticket != self._holder:
                self._holder, self._checked = ticket, workflow.now()
            self._holder_knows = True
            self._remember()
            return LockGrant()
        for place, waiter in enumerate(self._waiting):
            if waiter.order.run == ticket.order.run:
                self._waiting[place] = ticket if ticket.covers(waiter) else waiter
                break
        else:
            self._waiting += [ticket] if len(self._waiting) < _MAX_WAITING else []
        self._doubted |= (workflow.now() - self._checked).total_seconds() >= _REST
        return LockGrant(behind=self._holder.order.run)

    @workflow.update(name=RELEASE)
    def release(self, ticket: LockRequest) -> LockGrant:
        self._used = True
        self._release(ticket)
        return LockGrant()
