"""A signal for an action that has ended. The run can take none, so its sender keeps the record."""

from datetime import UTC, datetime

from firsthand import audit
from firsthand.actions.approvals import Attempt
from firsthand.actions.report import ActionReport
from firsthand.config.settings import Settings


def attempt(action: ActionReport, signal: str, **values: object) -> Attempt:
    again = signal == "approve" and action.approval
    why = f"It came too late: the run has ended {action.status}, with the effect {action.effect}."
    refusal = {"refused": "duplicate" if again else "late", "why": why}
    return Attempt.model_validate({"at": datetime.now(UTC), "signal": signal} | values | refusal)


def record(settings: Settings, action: ActionReport, late: Attempt) -> None:
    """Raises OSError."""
    action = action.model_copy(update={"attempts": (*action.attempts, late)})
    audit.AuditFile(settings).append(
        audit.record_of(action, "late signal", f"{action.run_id}/{late.id}")
    )
