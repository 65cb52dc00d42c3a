"""Asks a model, through any server that speaks OpenAI's chat API."""

import asyncio
import hashlib
import importlib
import re
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from firsthand.activities.messages import AskInput, Reply
from firsthand.activities.threads import with_heartbeats
from firsthand.config import ModelAccess
from firsthand.core.redact import redact

_MAX_REPLY = 20_000  # characters
_MAX_DELAY = 20  # seconds; someone is waiting for the report


class ModelActivities:
    def __init__(self, access: ModelAccess | None) -> None:
        self._access = access

    @activity.defn(name="firsthand.ask_model")
    async def ask(self, wanted: AskInput) -> Reply:
        try:
            return await with_heartbeats(asyncio.wait_for(self._ask(wanted), wanted.seconds))
        except TimeoutError:
            # Not retried: the report is ready, and a slow model would only be slow again.
            raise _failure(f"no answer in {wanted.seconds:g} s") from None

    async def _ask(self, wanted: AskInput) -> Reply:
        if not self._access:
            raise _failure("FIRSTHAND_MODEL is not set on this worker")
        await asyncio.to_thread(importlib.import_module, "openai")  # takes a second
        import openai

        # Temporal does the retrying.
        async with openai.AsyncOpenAI(
            base_url=self._access.base_url,
            api_key=self._access.api_key.get_secret_value(),
            max_retries=0,
            timeout=None,
        ) as client:
            for number, options in enumerate(_dialects(wanted)):
                key = hashlib.sha256(
                    f"{wanted.key}/{number}/{_messages(wanted)}".encode()
                ).hexdigest()
                try:
                    completion = await client.chat.completions.create(
                        model=self._access.name,
                        messages=_messages(wanted),
                        extra_headers={"Idempotency-Key": key},
                        **options,
                    )
                except openai.APIStatusError as error:
                    # Servers with no json_schema say so in any of these ways.
                    if error.status_code not in (400, 422, 500, 501):
                        raise _status_failure(
                            error.status_code, error.response.headers.get("retry-after")
                        ) from None
                    status = error.status_code
                except openai.APIConnectionError:
                    raise _failure("its server can't be reached", retry=True) from None
                except (openai.OpenAIError, ValueError):
                    raise _failure("its reply is no chat completion") from None
                else:
                    return _reply(completion, wanted)
        raise _status_failure(status, None)


def _dialects(wanted: AskInput) -> list[dict[str, Any]]:
    """The strictest request first. Servers that lack json_schema also want the older limit."""
    limit = wanted.question.max_tokens
    schema = {"name": "answer", "strict": True, "schema": wanted.question.form}
    return [
        {
            "response_format": {"type": "json_schema", "json_schema": schema},
            "max_completion_tokens": limit,
        },
        {"response_format": {"type": "json_object"}, "max_tokens": limit},
        {"max_tokens": limit},
    ]


def _messages(wanted: AskInput) -> list[Any]:
    turns = [("system", wanted.question.system), ("user", wanted.question.user)]
    if wanted.faults:
        again = "Your answer failed these checks. Answer again.\n" + "\n".join(wanted.faults)
        turns += [("assistant", wanted.earlier or "(nothing)"), ("user", again)]
    return [{"role": role, "content": content} for role, content in turns]


def _reply(completion: Any, wanted: AskInput) -> Reply:
    try:
        choice = completion.choices[0]
        text = (choice.message.content or "")[:_MAX_REPLY].encode(errors="replace").decode()
        tokens = int(completion.usage.total_tokens) if completion.usage else wanted.question.cost
    except (AttributeError, LookupError, TypeError, ValueError):
        raise _failure("its reply is no chat completion") from None
    problem = None
    if choice.message.refusal or choice.finish_reason == "content_filter":
        problem = "refused"
    elif choice.finish_reason == "length":
        problem = "cut off"
    # With no schema to hold them, models wrap the object in thoughts and fences.
    body = re.search(r"(?s)\{.*\}", text.rpartition("</think>")[2])
    return Reply(text=redact(body[0] if body else text), tokens=max(0, tokens), problem=problem)


def _status_failure(status: int, retry_after: str | None) -> ApplicationError:
    """Only the status is kept: a server's error text may echo the key or the prompt."""
    hints = {401: "; check OPENAI_API_KEY", 404: "; check FIRSTHAND_MODEL and OPENAI_BASE_URL"}
    delay = min(int(retry_after), _MAX_DELAY) if retry_after and retry_after.isdecimal() else 0
    transient = status in (408, 409, 429) or status >= 500
    return _failure(f"its server answered {status}{hints.get(status, '')}", transient, delay)


def _failure(reason: str, retry: bool = False, delay: int = 0) -> ApplicationError:
    after = timedelta(seconds=delay) if delay else None
    return ApplicationError(
        reason, type="ModelUnavailable", non_retryable=not retry, next_retry_delay=after
    )
