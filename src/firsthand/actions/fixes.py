"""A diagnosis, the action that it proposed, and whether that cleared the alert."""

from datetime import datetime

from firsthand.actions.approvals import Attempt
from firsthand.actions.report import ActionReport
from firsthand.core.stops import Stop, decide
from firsthand.core.value import Value
from firsthand.core.verdict import Verdict
from firsthand.diagnosis.fixed import Fixed
from firsthand.diagnosis.report import Diagnosis

_MIRRORED = {"status", "reason", "effect", "needs", "retry_safe", "wakes_at"}
_CLEARED = "The alert's condition has cleared."


class ListedEffect(Value):
    run: str
    title: str


class Effects(Value):
    """The other alerts of an incident. Only `count` covers them all."""

    format: int = 1
    count: int = 0
    titles: dict[str, int] = {}  # how many have each title, the commonest first
    listed: tuple[ListedEffect, ...] = ()  # the first to come

    def lines(self) -> list[str]:
        lines = [title + f" ({n} alerts)" * (n > 1) for title, n in self.titles.items()]
        rest = self.count - sum(self.titles.values())
        return lines + [f"and {rest} more"] * bool(rest)


class Fix(Diagnosis):
    open: bool = False
    wakes_at: datetime | None = None
    checking: bool = False  # whether its process still runs, and so whether it is still offered
    action: ActionReport | None = None
    after: Diagnosis | None = None
    attempts: tuple[Attempt, ...] = ()  # signals that came while no action could take them
    effect_of: str | None = None  # the incident that has its thread and its fix
    diagnosed_for: str | None = None  # the incident whose diagnosis it shares
    effects: Effects | None = None  # added when the report is read, since they may come later

    def with_action(self, action: ActionReport) -> "Fix":
        """An action that succeeded is not yet a fix."""
        fields = {name: getattr(action, name) for name in _MIRRORED}
        if action.status is Stop.SUCCEEDED:
            fields |= {
                "status": Stop.UNKNOWN,
                "reason": "It collects again, to see if that helped.",
            }
        return self.model_copy(update=fields | {"action": action})

    def without_action(self) -> "Fix":
        if not self.cause:
            return self
        reason = "Nothing was done, since no action is proposed for this cause."
        return self.model_copy(update={"status": Stop.FAILED, "reason": reason})

    def without_process(self) -> "Fix":
        """Its process ended while the action waited for approval."""
        assert self.cause
        name = f"pid {self.cause.subject.pid} ({self.cause.subject.command})"
        reason = f"{name} has ended, so the fix was withdrawn. Nothing was done."
        needs = "If the alert still fires, diagnose again."
        return self.model_copy(update={"reason": reason, "needs": needs})

    def fixed(self) -> Fixed | None:
        """What its action was applied to."""
        if not self.cause or not self.action or len(self.chain) > 1:  # another target is read then
            return None
        approval = self.action.approval
        return Fixed(subject=self.cause.subject, since=approval.at if approval else self.at)

    def judged(self, after: Diagnosis) -> "Fix":
        assert self.action
        cleared = {Verdict.FAIL: Verdict.PASS, Verdict.PASS: Verdict.FAIL}.get(
            after.symptom, Verdict.UNKNOWN
        )
        seen = " ".join(e.content for e in after.evidence if e.id in after.symptom_cites[:1])
        others = " ".join(e.content for e in after.evidence if e.id in after.elsewhere)
        gone = "The symptom is gone from what was fixed." if others else ""
        finding = {
            Verdict.PASS: f"{gone or _CLEARED} {seen}",
            Verdict.FAIL: f"But the alert's condition remains. {after.reason}",
            Verdict.UNKNOWN: f"Whether the alert has cleared is not known. {after.reason}",
        }[cleared]
        finding += f" Elsewhere: {others}" if others else ""
        rest = "Diagnose again for what is seen elsewhere." if others else None
        status = decide(goals=cleared, rules=Verdict.PASS, evidence=Verdict.PASS, effect="applied")
        return self.model_copy(
            update={
                "status": status,
                "reason": f"{self.action.reason} {finding}".strip(),
                "needs": rest if cleared is Verdict.PASS else after.needs,
                "not_done": () if cleared is Verdict.PASS else ("clear the alert's condition",),
                "after": after,
            }
        )
