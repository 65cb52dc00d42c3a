"""Requests to any server that speaks OpenAI's chat API."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args

from firsthand.config.environment import ModelAccess, ResponseFormat
from firsthand.core.tokens import ANSWER_TOKENS, estimate
from firsthand.io.threads import with_heartbeats
from firsthand.models import chat_replies
from firsthand.models.chat_replies import Completion as Completion

if TYPE_CHECKING:
    from openai import APIStatusError, AsyncOpenAI

_MAX_DELAY = 20  # seconds; someone is waiting
_LEAST_OUTPUT = 256  # tokens
_CONTEXT_FIX = "give the server a larger context, and set model.context_tokens to its size"

# What a server's error speaks of. Its text is never kept, since it may echo the key or the prompt.
_OLD_LIMIT_NAME = re.compile(r"(?i)unsupported.{0,40}max_tokens|max_tokens.{0,40}not supported")
_TOO_LONG = re.compile(
    r"(?i)context[ _](?:length|size|window)|max_model_len|too large|max_(?:\w{1,10}_)?tokens"
)
_EFFORT = re.compile(r"reasoning[_ ](?:effort|value)|support thinking")
_DIALECT = re.compile(r"\b(?:response_format|json_schema|tools|tool_choice)\b")


class NoAnswer(Exception):
    def __init__(
        self, reason: str, *, retry: bool = False, delay: int = 0, sent: bool = False
    ) -> None:
        super().__init__(reason)
        self.retry, self.delay = retry, delay
        self.sent = sent  # the server may have spent tokens on it


def as_json(messages: list[Any], form: dict[str, Any], limit: int, strict: bool) -> list[Any]:
    """The strictest request first."""
    schema = {"name": "answer", "strict": strict, "schema": form}
    dialects: list[dict[str, Any]] = [
        {"response_format": {"type": "json_schema", "json_schema": schema}},
        {"response_format": {"type": "json_object"}},
        {},
    ]
    return [{"messages": messages, "max_tokens": limit} | dialect for dialect in dialects]


def tokens_spent(said: Completion, cost: int, limit: int) -> int:
    """With no count from the server, room for reasoning that went unused is not charged."""
    if said.tokens is not None:
        return said.tokens
    return cost if said.problem else cost - max(0, limit - ANSWER_TOKENS)


class Model:
    def __init__(self, access: ModelAccess | None) -> None:
        self._access = access
        self._kept: tuple[asyncio.AbstractEventLoop, AsyncOpenAI] | None = None
        # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older one.
        self._limit_name = "max_tokens" if access and access.base_url else "max_completion_tokens"

    async def complete(
        self, key: str, dialects: Sequence[dict[str, Any]], seconds: float
    ) -> Completion:
        """Sends each request in turn, until the server takes one."""
        if not self._access:
            raise NoAnswer("FIRSTHAND_MODEL is not set on this worker")
        client = await with_heartbeats(self._client(self._access))
        try:
            sending = self._send_in_turn(client, self._access, key, dialects)
            return await with_heartbeats(asyncio.wait_for(sending, seconds))
        except TimeoutError:
            # Not retried: a slow model would only be slow again.
            reason = f"no answer in {seconds:g} s; a slow model needs more model.timeout_seconds"
            raise NoAnswer(reason, sent=True) from None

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

    async def _send_in_turn(
        self, client: "AsyncOpenAI", access: ModelAccess, key: str, dialects: Sequence[Any]
    ) -> Completion:
        from openai import APIStatusError

        formats = get_args(ResponseFormat)
        skipped = formats[: formats.index(access.settings.response_format)]
        for number, dialect in enumerate(dialects):
            if dialect.get("response_format", {}).get("type") in skipped:
                continue
            try:
                reply = await self._send(client, key, _with_settings(dialect, access))
            except APIStatusError as error:
                failure = _failure(error)
                if not _refuses_request(error):
                    break
            else:
                return _read(reply, number, dialect, access)
        raise failure from None

    async def _send(self, client: "AsyncOpenAI", key: str, request: dict[str, Any]) -> Any:
        """Again, if the server says that the limit's name or its size is what it can't take."""
        import openai

        limit = request.pop("max_tokens")
        while True:
            body = request | {(name := self._limit_name): limit}
            own = hashlib.sha256(f"{key}/{body}".encode()).hexdigest()
            try:
                return await client.chat.completions.create(
                    extra_headers={"Idempotency-Key": own}, **body
                )
            except openai.APIStatusError as error:
                if not _refuses_request(error):
                    raise
                if name == "max_tokens" and _OLD_LIMIT_NAME.search(error.response.text):
                    self._limit_name = "max_completion_tokens"
                elif limit > ANSWER_TOKENS and _TOO_LONG.search(error.response.text):
                    limit = ANSWER_TOKENS
                else:
                    raise
            except openai.APIConnectionError:
                raise NoAnswer("its server can't be reached", retry=True) from None
            except (openai.OpenAIError, ValueError):
                raise NoAnswer("its reply is no chat completion", sent=True) from None


def _text_of(dialect: dict[str, Any]) -> str:
    return "".join(message["content"] for message in dialect["messages"])


def _with_settings(dialect: dict[str, Any], access: ModelAccess) -> dict[str, Any]:
    request = dialect | {"model": access.name}
    if effort := access.settings.reasoning_effort:
        request["reasoning_effort"] = effort
    if context := access.settings.context_tokens:
        room = context - estimate(_text_of(dialect) + str(dialect.get("tools", "")))
        if room < _LEAST_OUTPUT:
            raise NoAnswer(f"the prompt may not fit in {context:,} tokens; {_CONTEXT_FIX}")
        request["max_tokens"] = min(dialect["max_tokens"], room)
    return request


def _read(reply: Any, number: int, dialect: dict[str, Any], access: ModelAccess) -> Completion:
    try:
        said = chat_replies.read(reply, number)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise NoAnswer("its reply is no chat completion", sent=True) from None
    sent = len(_text_of(dialect).encode(errors="replace"))
    if chat_replies.prompt_was_cut(said, sent, access.settings.context_tokens):
        raise NoAnswer(f"Ollama cut the prompt short; {_CONTEXT_FIX}", sent=True)
    return said


def _refuses_request(error: "APIStatusError") -> bool:
    """llama.cpp's servers refuse with a 500, which is otherwise a passing fault."""
    if error.status_code == 500:
        return _DIALECT.search(error.response.text) is not None
    return error.status_code in (400, 413, 422, 501)


def _failure(error: "APIStatusError") -> NoAnswer:
    status, text = error.status_code, error.response.text
    hints = {
        401: "; check OPENAI_API_KEY",
        404: "; check FIRSTHAND_MODEL and OPENAI_BASE_URL",
        500: "; if it always does, see model.response_format and agents.tool_calls",
    }
    hint = hints.get(status, "")
    if _refuses_request(error) and _EFFORT.search(text):
        hint = "; the model doesn't take this model.reasoning_effort"
    elif _refuses_request(error) and _TOO_LONG.search(text):
        hint = f"; the request is too long, so {_CONTEXT_FIX}"
    retry_after = error.response.headers.get("retry-after", "")
    return NoAnswer(
        f"its server answered {status}{hint}",
        retry=status in (408, 409, 429) or status >= 500,
        delay=min(int(retry_after), _MAX_DELAY) if retry_after.isdecimal() else 0,
    )
