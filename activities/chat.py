"""One request to any server that speaks OpenAI's chat API."""

import asyncio
import hashlib
import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from firsthand.activities.threads import with_heartbeats
from firsthand.config import ModelAccess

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


async def complete(
    access: ModelAccess | None, key: str, dialects: Sequence[dict[str, Any]], seconds: float
) -> Completion:
    """Sends each request in turn, until the server takes one."""
    if not access:
        raise NoAnswer("FIRSTHAND_MODEL is not set on this worker")
    await with_heartbeats(asyncio.to_thread(importlib.import_module, "openai"))  # takes a second
    try:
        return await with_heartbeats(asyncio.wait_for(_send(access, key, dialects), seconds))
    except TimeoutError:
        # Not retried: a slow model would only be slow again.
        raise NoAnswer(f"no answer in {seconds:g} s", sent=True) from None


async def _send(access: ModelAccess, key: str, dialects: Sequence[dict[str, Any]]) -> Completion:
    import openai

    # The caller does the retrying.
    async with openai.AsyncOpenAI(
        base_url=access.base_url,
        api_key=access.api_key.get_secret_value(),
        max_retries=0,
        timeout=None,
    ) as client:
        for number, options in enumerate(dialects):
            own = hashlib.sha256(f"{key}/{number}/{options['messages']}".encode()).hexdigest()
            try:
                completion = await client.chat.completions.create(
                    model=access.name, extra_headers={"Idempotency-Key": own}, **options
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
