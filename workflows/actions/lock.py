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
_CHECK_INTERVAL = 2  # seconds between two checks of the holder that waiters prompt


@workflow.defn(name=LOCK)
class LockWorkflow:
    @workflow.init
    def __init__(self, state: LockState) -> None:
        self._holder, self._waiting = state.holder, list(state.waiting)
        self._task_queue = state.task_queue
        self._holder_notified = False
        self._check_due = False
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
            await self._watch_holder(self._holder)

    def _should_move(self, holder: LockRequest) -> bool:
        elsewhere = holder.task_queue != self._task_queue
        return elsewhere or workflow.info().is_continue_as_new_suggested()

    async def _watch_holder(self, holder: LockRequest) -> None:
        if not self._holder_notified:
            self._write_memo()
            try:
                await workflow.get_external_workflow_handle(holder.order.run).signal(WAKE)
            except FailureError:
                self._check_due = True
        back_off = BackOff(first=5)
        while self._holder is holder and not self._should_move(holder):
            await wait(lambda: self._holder is not holder or self._check_due, back_off.next())
            if self._holder is holder and not await self._needs_it(holder):
                self._release(holder)

    async def _needs_it(self, holder: LockRequest) -> bool:
        self._check_due, self._checked = False, workflow.now()
        given = LockStep(key=f"{holder.order.operation}/watch", order=holder.order, ticket=holder)
        with suppress(StepFailed):
            grant = await call(
                locking.watch, given, "check the holder", seconds=15, heartbeats=False
            )
            return grant.behind is not None or self._holder is not holder
        return True

    def _write_memo(self) -> None:
        workflow.upsert_memo({MEMO: LockState(holder=self._holder)})

    def _release(self, lock_request: LockRequest) -> None:
        self._waiting = [waiter for waiter in self._waiting if not lock_request.covers(waiter)]
        if self._holder and lock_request.covers(self._holder):
            self._holder = self._waiting.pop(0) if self._waiting else None
            self._holder_notified, self._checked = False, workflow.now()

    @workflow.update(name=ACQUIRE)
    def acquire(self, lock_request: LockRequest) -> LockGrant:
        self._used = True
        if not self._holder or lock_request.covers(self._holder):
            if lock_request != self._holder:
                self._holder, self._checked = lock_request, workflow.now()
            self._holder_notified = True
            self._write_memo()
            return LockGrant()
        for place, waiter in enumerate(self._waiting):
            if waiter.order.run == lock_request.order.run:
                self._waiting[place] = lock_request if lock_request.covers(waiter) else waiter
                break
        else:
            self._waiting += [lock_request] if len(self._waiting) < _MAX_WAITING else []
        self._check_due |= (workflow.now() - self._checked).total_seconds() >= _CHECK_INTERVAL
        return LockGrant(behind=self._holder.order.run)

    @workflow.update(name=RELEASE)
    def release(self, lock_request: LockRequest) -> LockGrant:
        self._used = True
        self._release(lock_request)
        return LockGrant()
