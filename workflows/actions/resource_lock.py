"""A run's side of the lock on its resource."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from temporalio import workflow

from firsthand.actions.lock import LockRequest
from firsthand.activities.actions import locking
from firsthand.activities.actions.messages import LockGrant, LockStep
from firsthand.workflows.actions.state import ActionRunState
from firsthand.workflows.calls import call
from firsthand.workflows.steps import StepFailed


class ResourceLock:
    def __init__(self, state: ActionRunState) -> None:
        self._state = state
        self._requests = 0

    def open(self) -> None:
        """Alone, this takes over the lock request of an earlier run with the same key."""
        if not self._state.lock_number:
            self._requests += 1
            self._state.lock_number = self._requests

    async def acquire(self) -> str | None:
        """Returns what it waits for, or None if it has the lock."""
        self.open()
        self._state.publish()
        resource = self._state.resolved.resource
        try:
            grant = await self._call(locking.acquire, "lock", self._state.lock_number)
        except StepFailed:
            return f"It waits for the lock on {resource}, whose worker gives no answer."
        return grant.behind and f"It waits for {grant.behind}, which holds the lock on {resource}."

    async def release(self) -> None:
        number, self._state.lock_number = self._state.lock_number, 0
        if number:
            self._state.publish()
            with suppress(StepFailed):  # the lock reads the memo, and frees itself
                await self._call(locking.release, "unlock", number)

    async def _call(
        self, activity: Callable[[LockStep], Awaitable[LockGrant]], verb: str, number: int
    ) -> LockGrant:
        state, info = self._state, workflow.info()
        lock_request = LockRequest(
            order=state.resolved,
            run_id=state.signal_handler.run_id,
            started=info.workflow_start_time,
            number=number,
            task_queue=info.task_queue,
        )
        more = {"ticket": lock_request, "doubt": state.doubt.latest}
        given = LockStep.model_validate(state.step(verb) | more)
        summary = f"{verb} the resource"
        return await call(activity, given, summary, seconds=12, attempts=2, heartbeats=False)
