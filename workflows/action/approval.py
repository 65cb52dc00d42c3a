"""The wait for a person's approval, with its reminders and its expiry."""

from datetime import datetime

from temporalio import workflow

from firsthand.core.stops import Stop
from firsthand.core.times import short
from firsthand.oncall.settings import REQUESTER
from firsthand.workflows.action.state import Standing, State, Stopped
from firsthand.workflows.waiting import after


class Approval:
    def __init__(self, state: State) -> None:
        self._state, self._desk = state, state.desk
        self._reminders = 0

    async def ask(self, why: str) -> bool:
        """True if it was woken with no answer, since the rules or the policy may have changed."""
        state, desk = self._state, self._desk
        first = desk.asking is None
        expires = desk.expires_at or after(desk.policy.expiry_minutes * 60)
        desk.asking, desk.expires_at, desk.woken = "approval", expires, False
        if first:
            state.note(f"It asks for approval. {why}")
            await state.record("approval", self._standing(why, expires))
        while not self._answered() and workflow.now() < expires:
            await state.rest(self._standing(why, expires), self._answered)
            if not self._answered() and workflow.now() < expires:
                self._reminders += 1
                state.note(f"Reminder {self._reminders}: it still waits for approval.")
                await state.record("reminder")
        if desk.approval:
            state.done.append("get approval")
            state.note(f"{desk.approval.by} approved it.")
            state.working(f"{desk.approval.by} approved it.")
            await state.tell_followers()
        if desk.approval or desk.rejection or desk.cancelled:
            return False
        if workflow.now() < expires:
            return True
        reason = f"Nobody approved it before {short(expires)}. {why}"
        raise Stopped(Stop.NEEDS_APPROVAL, reason, "Submit the same key to ask again.")

    def _answered(self) -> object:
        desk = self._desk
        return desk.approval or desk.rejection or desk.cancelled or desk.woken

    def _standing(self, why: str, expires: datetime) -> Standing:
        policy, requester = self._desk.policy, self._state.order.request.requester
        who = " or ".join(policy.approvers or policy.keys) or "Someone"
        who += "" if policy.allow_self or requester == REQUESTER else f" (not {requester})"
        # Each reminder waits twice as long as the last, so that a long expiry stays cheap.
        remind = min(policy.remind_minutes * 2 ** min(self._reminders, 20), policy.expiry_minutes)
        needs = f"{who} must approve or reject it before {short(expires)}."
        return Standing(Stop.NEEDS_APPROVAL, why, needs, min(after(remind * 60), expires), expires)
