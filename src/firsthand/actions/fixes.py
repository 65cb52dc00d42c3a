"""A diagnosis, the action that it proposed, and whether that cleared the alert."""

from datetime import datetime

from firsthand.actions.approvals import Attempt
from firsthand.actions.report import ActionReport
from firsthand.core.stops import Stop, decide
from firsthand.core.verdict import Verdict
from firsthand.diagnosis.report import Diagnosis

_MIRRORED = {"status", "reason", "effect", "needs", "retry_safe", "wakes_at"}


class Fix(Diagnosis):
    open: bool = False
    wakes_at: datetime | None = None
    action: ActionReport | None = None
    after: Diagnosis | None = None
    attempts: tuple[Attempt, ...] = ()  # signals that came while no action could take them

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

    def judged(self, after: Diagnosis) -> "Fix":
        assert self.action
        cleared = {Verdict.FAIL: Verdict.PASS, Verdict.PASS: Verdict.FAIL}.get(
            after.symptom, Verdict.UNKNOWN
        )
        seen = " ".join(e.content for e in after.evidence if e.id in after.symptom_cites[:1])
        finding = {
            Verdict.PASS: f"The alert's condition has cleared. {seen}",
            Verdict.FAIL: f"But the alert's condition remains. {after.reason}",
            Verdict.UNKNOWN: f"Whether the alert has cleared is not known. {after.reason}",
        }[cleared]
        status = decide(goals=cleared, rules=Verdict.PASS, evidence=Verdict.PASS, effect="applied")
        return self.model_copy(
            update={
                "status": status,
                "reason": f"{self.action.reason} {finding}".strip(),
                "needs": None if cleared is Verdict.PASS else after.needs,
                "not_done": () if cleared is Verdict.PASS else ("clear the alert's condition",),
                "after": after,
            }
        )
