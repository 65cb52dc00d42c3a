"""What people are told, and its form for Slack."""

from typing import Any, Literal, Self

from firsthand.actions.report import ActionReport
from firsthand.core.alert import Alert
from firsthand.core.stops import Effect, Stop, StopReport
from firsthand.core.text import one_line
from firsthand.core.value import Value
from firsthand.diagnosis.report import Diagnosis, Link

Event = Literal["report", "approval", "reminder", "unknown", "escalation", "stop", "reversed"]

_HEADINGS = {
    "approval": "Needs approval",
    "reminder": "Still needs approval",
    "unknown": "Paused",
    "escalation": "Its effect is still unknown",
    "reversed": "It had succeeded, and has now failed",
}
_URGENT = ("approval", "escalation", "reversed")


def title_of(alert: Alert) -> str:
    return f"{alert.name} on {alert.host}" if alert.host else alert.name


class Notice(Value):
    """Also the webhook's body."""

    format: int = 1
    id: str
    event: Event
    run: str
    title: str
    status: Stop
    reason: str
    effect: Effect = "none"
    needs: str | None = None
    confidence: str | None = None
    evidence: tuple[str, ...] = ()
    proposal: str | None = None
    request: str | None = None
    last: bool = False  # of its run
    url: str | None = None
    chain: tuple[Link, ...] = ()  # from the alert's target to the cause's

    @classmethod
    def of(cls, id: str, event: Event, title: str, report: StopReport, **more: Any) -> Self:
        known = report.model_dump(include={"run", "status", "reason", "effect", "needs"})
        if isinstance(report, ActionReport):
            known["request"] = report.request
        if isinstance(report, Diagnosis) and event == "report":
            cites = report.cause.cites if report.cause else report.symptom_cites + report.context
            texts = {e.id: f"{e.id} {e.content}" for e in report.evidence}
            known |= {
                "confidence": report.cause and report.cause.confidence,
                "evidence": [texts[name] for name in dict.fromkeys(cites)][:4],
                "proposal": report.proposal and report.proposal.summary,
                "chain": report.chain,
            }
        return cls(id=id, event=event, title=title, **known | more)


def for_slack(notice: Notice, thread: str | None) -> dict[str, Any]:
    """Outside text goes only where Slack reads no markup, links or mentions."""

    def plain(text: str) -> dict[str, Any]:
        return {"type": "plain_text", "text": _escaped(text)[:2900], "emoji": False}

    heading = f"{_HEADINGS.get(notice.event, notice.status)}: {one_line(notice.title, 1000)}"
    sure = f" (confidence {notice.confidence})" if notice.confidence else ""
    steps = {"Next": notice.needs, "Proposed": notice.proposal}
    lines = [f"{name}: {text}" for name, text in steps.items() if text]
    blocks: list[dict[str, Any]] = [
        {"type": "section", "text": plain(text)}
        for text in (heading, notice.reason + sure, "\n".join(lines))
        if text
    ]
    if notice.evidence:
        blocks.append({"type": "context", "elements": list(map(plain, notice.evidence))})
    if notice.url:
        words = (
            "Approve or reject" if notice.event in ("approval", "reminder") else "Open the report"
        )
        link = {"type": "mrkdwn", "text": f"<{_escaped(notice.url)}|{words}>", "verbatim": True}
        blocks.append({"type": "section", "text": link})
    message = {
        "text": _escaped(heading),  # for notifications
        "blocks": blocks,
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }
    reply = {"thread_ts": thread, "reply_broadcast": notice.event in _URGENT}
    return message | reply if thread else message


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
