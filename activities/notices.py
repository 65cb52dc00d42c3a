"""Tells people. A notice is handed to its thread, a workflow that delivers each one in turn."""

import hashlib
import hmac
import os
from contextlib import suppress
from datetime import timedelta
from urllib.parse import quote

from temporalio import activity
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError

from firsthand.config.environment import secret
from firsthand.config.settings import Settings
from firsthand.core.errors import InputError
from firsthand.core.text import markdown, one_line
from firsthand.core.value import Keyed, Value
from firsthand.io import web
from firsthand.oncall.notices import Notice, for_slack
from firsthand.temporal.store import runs

THREAD, NOTICE = "firsthand.thread", "firsthand.notice"

_SECONDS = 15
_SLACK_PASSING = (
    "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable",
    "request_timeout",
    "team_added_to_org", "org_login_required",  # while a workspace is being migrated
)  # fmt: skip


class Audience(Value):
    format: int = 1
    channels: tuple[str, ...]


class AnnounceInput(Keyed):
    thread: str
    notice: Notice
    opens: bool = True  # if not, it is dropped unless the thread is open


class DeliverInput(Keyed):
    channel: str
    notice: Notice
    ref: str | None = None


class Delivered(Value):
    ref: str | None = None  # Slack's name for the thread


async def announce(settings: Settings, wanted: AnnounceInput) -> None:
    if not settings.notify.channels:
        return None
    client, name = activity.client(), f"firsthand-thread-{wanted.thread}"
    with runs.unless_gone(), suppress(WorkflowAlreadyStartedError):  # its last notice has gone out
        if not wanted.opens:
            handle = client.get_workflow_handle(name)
            return await handle.signal(NOTICE, wanted.notice, rpc_timeout=runs.PATIENCE)
        await client.start_workflow(
            THREAD,
            Audience(channels=settings.notify.channels),
            id=name,
            task_queue=activity.info().task_queue,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            start_signal=NOTICE,
            start_signal_args=[wanted.notice],
            static_summary=markdown(f"Notices about {wanted.notice.title}"),
            rpc_timeout=runs.PATIENCE,
        )
    return None


class NotifyActivities:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._web = web.Web()

    @activity.defn(name="firsthand.announce")
    async def announce(self, wanted: AnnounceInput) -> Delivered:
        await announce(self._settings, wanted)
        return Delivered()

    @activity.defn(name="firsthand.deliver")
    async def deliver(self, wanted: DeliverInput) -> Delivered:
        base, notice = self._settings.serve.url, wanted.notice
        notice = notice.model_copy(update={"url": base and f"{base}/runs/{quote(notice.run, '')}"})
        try:
            if wanted.channel not in self._settings.notify.channels:
                raise web.Failed("this worker's config has no such channel under [notify]")
            if wanted.channel == "slack":
                return await self._to_slack(notice, wanted.ref)
            return await self._to_webhook(notice)
        except web.Failed as error:
            raise ApplicationError(
                f"{wanted.channel}: {error}",
                non_retryable=not error.retry,
                next_retry_delay=timedelta(seconds=error.delay) if error.delay else None,
            ) from None

    async def slack(self, method: str, body: dict[str, object]) -> dict[str, object]:
        if not (token := _secret("SLACK_BOT_TOKEN")):
            raise web.Failed("SLACK_BOT_TOKEN is not set")
        base = os.environ.get("SLACK_API_BASE") or "https://slack.com/api"
        answer = await self._web.send(
            "POST",
            f"{base.rstrip('/')}/{method}",
            json=body,
            headers={"Authorization": f"Bearer {token}"},
            seconds=_SECONDS,
        )
        if not isinstance(answer, dict):
            raise web.Failed("its answer is not Slack's", retry=True)
        if not answer.get("ok"):  # Slack refuses with a 200
            error = one_line(str(answer.get("error")), 60)
            raise web.Failed(f"it answered {error}", retry=error in _SLACK_PASSING)
        return answer

    async def _to_slack(self, notice: Notice, thread: str | None) -> Delivered:
        message = for_slack(notice, thread) | {"channel": self._settings.notify.slack_channel}
        answer = await self.slack("chat.postMessage", message)
        return Delivered(ref=thread or str(answer.get("ts") or "") or None)

    async def _to_webhook(self, notice: Notice) -> Delivered:
        body = notice.model_dump_json().encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": notice.id}
        if key := _secret("FIRSTHAND_WEBHOOK_SECRET"):
            signature = hmac.new(key.encode(), body, hashlib.sha256).hexdigest()
            headers["X-Firsthand-Signature"] = f"sha256={signature}"
        url = self._settings.notify.webhook or ""
        await self._web.send("POST", url, content=body, headers=headers, seconds=_SECONDS)
        return Delivered()


def _secret(name: str) -> str | None:
    try:
        return secret(name)
    except InputError as error:
        raise web.Failed(str(error), retry=True) from None
