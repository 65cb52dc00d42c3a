"""Posts each notice as JSON. It has no check, since any request to it is a notice."""

import hashlib
import hmac

from firsthand.channels import Channel
from firsthand.config.environment import secret
from firsthand.core.value import Setting
from firsthand.oncall.notices import Notice
from firsthand.oncall.settings import Url

_SECRET = "FIRSTHAND_WEBHOOK_SECRET"


class WebhookSettings(Setting):
    webhook: Url


class Webhook(Channel[WebhookSettings]):
    settings_type = WebhookSettings
    secrets = (_SECRET,)

    async def send(self, notice: Notice, thread: str | None) -> None:
        body = notice.model_dump_json().encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": notice.id}
        if key := secret(_SECRET):
            signature = hmac.new(key.encode(), body, hashlib.sha256).hexdigest()
            headers["X-Firsthand-Signature"] = f"sha256={signature}"
        await self.post(self.settings.webhook, content=body, headers=headers)
