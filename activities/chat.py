"""Requests to any server that speaks OpenAI's chat API."""

import asyncio
import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from firsthand.activities.threads import with_heartbeats
from firsthand.config import ModelAccess

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_MAX_REPLY = 20_000  # characters
_MAX_DELAY = 20  # seconds; someone is waiting


class NoAnswer(Exception):
    def __init__(
        self, reason: str, *, retry: bool = False, delay: int = 0, sent: bool = False
    ) -> None:
        super().__init__(reason)
        self.retry, self.delay = retry, delay
        self.sent = sent  # the server may have spent tokens on it


class Completion(NamedTuple):
    dialect: int  # which of the requests the server took
    text: str
    calls: list[tuple[str, Any]]  # names, with arguments as the server gave them
    tokens: int | None
    problem: str | None  # it refused, or was cut off

    @property
    def body(self) -> str:
        """With no schema to hold them, models wrap the object in thoughts and fences."""
        text = self.text.rpartition("</think>")[2]
        start, end = text.find("{"), text.rfind("}")
        return text[start : end + 1] if 0 <= start < end else self.text


def as_json(messages: list[Any], form: dict[str, Any], limit: int, strict: bool) -> list[Any]:
    """The strictest request first. Servers that lack json_schema also want the older limit."""
    schema = {"name": "answer", "strict": strict, "schema": form}
    dialects: list[dict[str, Any]] = [
        {
            "response_format": {"type": "json_schema", "json_schema": schema},
            "max_completion_tokens": limit,
        },
        {"response_format": {"type": "json_object"}, "max_tokens": limit},
        {"max_tokens": limit},
    ]
    return [{"messages": messages} | dialect for dialect in dialects]


class Model:
    def __init__(self, access: ModelAccess | None) -> None:
        self._access = access
        self._kept: tuple[asyncio.AbstractEventLoop, AsyncOpenAI] | None = None

    async def complete(
        self, key: str, dialects: Sequence[dict[str, Any]], seconds: float
    ) -> Completion:
        """Sends each request in turn, until the server takes one."""
        if not self._access:
            raise NoAnswer("FIRSTHAND_MODEL is not set on this worker")
        client = await with_heartbeats(self._client(self._access))
        try:
            sending = _send(client, self._access.name, key, dialects)
            return await with_heartbeats(asyncio.wait_for(sending, seconds))
        except TimeoutError:
            # Not retried: a slow model would only be slow again.
            raise NoAnswer(f"no answer in {seconds:g} s", sent=True) from None

    async def _client(self, access: ModelAccess) -> "AsyncOpenAI":
        """Kept, since each new one loads the certificates and opens a connection."""

        def make() -> "AsyncOpenAI":
            from openai import AsyncOpenAI  # takes a second

            key = access.api_key.get_secret_value()
            # The caller does the retrying.
            return AsyncOpenAI(base_url=access.base_url, api_key=key, max_retries=0, timeout=None)

        loop = asyncio.get_running_loop()
        if not self._kept or self._kept[0] is not loop:
            self._kept = loop, await asyncio.to_thread(make)
        return self._kept[1]


async def _send(
    client: "AsyncOpenAI", model: str, key: str, dialects: Sequence[dict[str, Any]]
) -> Completion:
    import openai

    for number, options in enumerate(dialects):
        own = hashlib.sha256(f"{key}/{number}/{options['messages']}".encode()).hexdigest()
        try:
            completion = await client.chat.completions.create(
                model=model, extra_headers={"Idempotency-Key": own}, **options
            )
        except openai.APIStatusError as error:
            # Servers with no tools or no json_schema say so in any of these ways.
            if error.status_code not in (400, 422, 500, 501):
                retry_after = error.response.headers.get("retry-after")
                raise _refusal(error.status_code, retry_after) from None
            status = error.status_code
        except openai.APIConnectionError:
            raise NoAnswer("its server can't be reached", retry=True) from None
        except (openai.OpenAIError, ValueError):
            raise NoAnswer("its reply is no chat completion", sent=True) from None
        else:
            return _read(completion, number)
    raise _refusal(status, None)


def _read(completion: Any, dialect: int) -> Completion:
    try:
        choice = completion.choices[0]
        message, usage = choice.message, completion.usage
        text = (message.content or "")[:_MAX_REPLY].encode(errors="replace").decode()
        calls = [(str(c.function.name), c.function.arguments) for c in message.tool_calls or []]
        tokens = max(0, int(usage.total_tokens)) if usage else None
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise NoAnswer("its reply is no chat completion", sent=True) from None
    problem = None
    if message.refusal or choice.finish_reason == "content_filter":
        problem = "refused"
    elif choice.finish_reason == "length":
        problem = "cut off"
    return Completion(dialect, text, calls, tokens, problem)


def _refusal(status: int, retry_after: str | None) -> NoAnswer:
    """Only the status is kept: a server's error text may echo the key or the prompt."""
    hints = {401: "; check OPENAI_API_KEY", 404: "; check FIRSTHAND_MODEL and OPENAI_BASE_URL"}
    delay = min(int(retry_after), _MAX_DELAY) if retry_after and retry_after.isdecimal() else 0
    transient = status in (408, 409, 429) or status >= 500
    return NoAnswer(
        f"its server answered {status}{hints.get(status, '')}", retry=transient, delay=delay
    )
