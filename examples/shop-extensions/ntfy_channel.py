"""A channel that posts each notice as plain text to an ntfy topic.

[notify]
ntfy_url = "http://127.0.0.1:8080/on-call"
"""

from pydantic import HttpUrl

from firsthand.extend import Channel, Notice, Setting, secret


class NtfySettings(Setting):
    ntfy_url: HttpUrl


class Ntfy(Channel[NtfySettings]):
    settings_type = NtfySettings
    secrets = ("NTFY_TOKEN",)

    async def send(self, notice: Notice, thread: str | None) -> None:
        lines = [notice.heading, notice.reason, notice.needs, notice.url]
        text = "\n".join(line for line in lines if line)
        await self.post(str(self.settings.ntfy_url), content=text.encode(), headers=_headers())

    async def check(self) -> str:
        return "it sends with NTFY_TOKEN" if _headers() else "it sends with no token"


def _headers() -> dict[str, str]:
    token = secret("NTFY_TOKEN")
    return {"Authorization": f"Bearer {token}"} if token else {}
