"""An action's rows in a report."""

from firsthand.actions.approvals import Attempt
from firsthand.actions.report import ActionReport
from firsthand.cli.sheet import Sheet
from firsthand.core.stops import Stop
from firsthand.core.times import short

_EFFECTS = {
    "none": "none: nothing happened",
    "applied": "applied",
    "unknown": "unknown: it may have happened",
}


def add_action(sheet: Sheet, report: ActionReport, run: str) -> None:
    sheet.add("Why", [report.reason], style="bold")
    so_far = report.open and report.effect == "none"
    sheet.add("Effect", ["none so far" if so_far else _EFFECTS[report.effect]])
    sheet.add("Next", [*filter(None, [report.needs]), *_commands(report, run)], 4)
    asked = f"by {report.requester}, with the key {report.key}"
    sheet.add("Asked", [asked + (f": {report.note}" if report.note and sheet.verbose else "")])
    sheet.add("Approved", [_said(report.approval)] if report.approval else [])
    refused = [attempt for attempt in reversed(report.attempts) if attempt.refused]
    sheet.add("Refused", [f"{a.signal} {_said(a)}, {a.refused}: {a.why}" for a in refused], 2)
    sheet.add("Tried", [text for text in report.tried if not text.endswith(report.reason)], 2)
    sheet.add("Done", ["; ".join(report.done)] if report.tried and report.done else [])
    if sheet.verbose:
        sheet.add("Target", [f"{report.target}, {report.resource}"] if report.resource else [])
        sheet.add("Request", [report.request])
        sheet.add("Steps", [f"{short(event.at)} {event.text}" for event in report.events])


def _said(attempt: Attempt) -> str:
    signed = ", signed" if attempt.signed else ""
    note = f" ({attempt.note})" if attempt.note else ""
    return f"by {attempt.by or 'nobody'} at {short(attempt.at)}{signed}{note}"


def _commands(report: ActionReport, run: str) -> list[str]:
    if not report.open:
        return []
    if not report.wakes_at:
        return [f"firsthand show {run}"]
    sign = " --sign KEY_FILE" if report.policy and report.policy.keys else ""
    if report.status is Stop.NEEDS_APPROVAL:
        return [f"firsthand approve {run} --by NAME{sign}"]
    if report.status is Stop.BUDGET_EXHAUSTED:
        return [f"firsthand extend {run}"]
    resolve = f"firsthand resolve {run} --effect applied|none --by NAME{sign}"
    return [f"firsthand recheck {run}", *([resolve] if report.effect == "unknown" else [])]
