"""Posts each run's notices to one Slack thread."""

import html
import os
from typing import Any

from pydantic import Field

from firsthand.channels import Channel, DeliveryError
from firsthand.config.environment import secret
from firsthand.core.text import one_line
from firsthand.core.value import Setting
from firsthand.oncall.notices import Notice

_TOKEN = "SLACK_BOT_TOKEN"
_MAX_TEXT = 2900  # Slack takes 3,000 characters in a block
_BROADCAST = ("approval", "escalation", "reversed")
_RETRIED = (
    "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable",
    "request_timeout",
    "team_added_to_org", "org_login_required",  # while a workspace is being migrated
)  # fmt: skip


class SlackSettings(Setting):
    slack_channel: str = Field(min_length=1)


class Slack(Channel[SlackSettings]):
    settings_type = SlackSettings
    secrets = (_TOKEN,)

    async def send(self, notice: Notice, thread: str | None) -> str | None:
        message = _message(notice) | {"channel": self.settings.slack_channel}
        if thread:
            message |= {"thread_ts": thread, "reply_broadcast": notice.event in _BROADCAST}
        answer = await self._call("chat.postMessage", message)
        return thread or str(answer.get("ts") or "") or None

    async def check(self) -> str:
        try:
            await self._call("auth.test", {})
        except DeliveryError as error:
            raise DeliveryError(f"{error}; give {_TOKEN} a token with chat:write") from None
        return f"the token works; the app must be in {self.settings.slack_channel}"

    async def _call(self, method: str, body: dict[str, Any]) -> dict[str, Any]:
        if not (token := secret(_TOKEN)):
            raise DeliveryError(f"{_TOKEN} is not set")
        base = (os.environ.get("SLACK_API_BASE") or "https://slack.com/api").rstrip("/")
        headers = {"Authorization": f"Bearer {token}"}
        answer = await self.post(f"{base}/{method}", json=body, headers=headers)
        if not isinstance(answer, dict):
            raise DeliveryError("its answer is not Slack's", retry=True)
        if not answer.get("ok"):  # Slack refuses with a 200
            error = one_line(str(answer.get("error")), 60)
            raise DeliveryError(f"it answered {error}", retry=error in _RETRIED)
        return answer


def _message(notice: Notice) -> dict[str, Any]:
    """Outside text goes only where Slack reads no markup, links or mentions."""
    confidence = f" (confidence {notice.confidence})" if notice.confidence else ""
    steps = {"Next": notice.needs, "Proposed": notice.proposal}
    lines = [f"{name}: {text}" for name, text in steps.items() if text]
    lines += notice.effects.lines() if notice.effects else []
    sections = (notice.heading, notice.reason + confidence, _chain(notice), "\n".join(lines))
    blocks: list[dict[str, Any]] = [
        {"type": "section", "text": _plain(text)} for text in sections if text
    ]
    if notice.evidence:
        blocks.append({"type": "context", "elements": list(map(_plain, notice.evidence))})
    if notice.url:
        label = (
            "Approve or reject" if notice.event in ("approval", "reminder") else "Open the report"
        )
        link = {"type": "mrkdwn", "text": f"<{_escaped(notice.url)}|{label}>", "verbatim": True}
        blocks.append({"type": "section", "text": link})
    return {
        "text": _escaped(notice.heading),  # for notifications
        "blocks": blocks,
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _chain(notice: Notice) -> str:
    """A single link would only repeat the reason."""
    if len(notice.chain) < 2:
        return ""
    room = _MAX_TEXT // len(notice.chain) - 8  # so the last link, the cause, isn't cut off
    lines = []
    for number, link in enumerate(notice.chain, 1):
        line = f"{number}. {link.target} ({link.confidence}): {link.summary}"
        lines.append(html.unescape(one_line(_escaped(line), room)))  # escapes count too
    return "\n".join(lines)


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text)[:_MAX_TEXT], "emoji": False}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
