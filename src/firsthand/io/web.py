"""Requests to Prometheus, Alertmanager, Slack and webhooks."""

import asyncio
import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2

_MAX_ANSWER = 32 * 2**20


class Failed(Exception):
    """Its message holds no URL, since that may hold a secret."""

    def __init__(
        self, reason: str, *, retry: bool = False, delay: int = 0, status: int | None = None
    ) -> None:
        super().__init__(reason)
        self.retry, self.delay, self.status = retry, delay, status


def headers_for(token: str | None, tenant: str | None) -> dict[str, str]:
    """For Prometheus and Alertmanager. Mimir and Cortex serve both, to the tenant named here."""
    given = {"Authorization": token and f"Bearer {token}", "X-Scope-OrgID": tenant}
    return {name: value for name, value in given.items() if value}


class Web:
    def __init__(self) -> None:
        self._kept: tuple[asyncio.AbstractEventLoop, httpx2.AsyncClient] | None = None

    async def send(self, method: str, url: str, *, seconds: float, **given: Any) -> Any:
        """Gives the JSON of a 2xx answer, or None if it holds none."""
        body = await self.read(method, url, seconds=seconds, **given)
        with suppress(ValueError, RecursionError):
            return json.loads(body)
        return None

    async def read(self, method: str, url: str, *, seconds: float, **given: Any) -> bytearray:
        """Gives the body of a 2xx answer."""
        import httpx2

        loop = asyncio.get_running_loop()
        if not self._kept or self._kept[0] is not loop:
            self._kept = loop, httpx2.AsyncClient(timeout=None)
        body = bytearray()
        try:
            async with asyncio.timeout(seconds), self._kept[1].stream(method, url, **given) as got:
                if not got.is_success:
                    raise _refusal(got.status_code, got.headers.get("retry-after", ""))
                async for chunk in got.aiter_bytes():
                    body += chunk
                    if len(body) > _MAX_ANSWER:
                        raise Failed(f"its answer is over {_MAX_ANSWER // 2**20} MiB")
        except TimeoutError:
            raise Failed(f"it gave no answer in {seconds:g} s", retry=True) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise Failed(f"it can't be reached ({type(error).__name__})", retry=True) from None
        return body


def _refusal(status: int, retry_after: str) -> Failed:
    delay = min(int(retry_after), 3600) if retry_after.isdecimal() else 0
    retry = status in (408, 429) or status >= 500
    return Failed(f"it answered {status}", retry=retry, delay=delay, status=status)
