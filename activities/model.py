"""Asks a model about a diagnosis."""

from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from firsthand.activities import chat
from firsthand.activities.messages import AskInput, Reply
from firsthand.config import ModelAccess
from firsthand.core.redact import redact


class ModelActivities:
    def __init__(self, access: ModelAccess | None) -> None:
        self._model = chat.Model(access)

    @activity.defn(name="firsthand.ask_model")
    async def ask(self, wanted: AskInput) -> Reply:
        question = wanted.question
        dialects = chat.as_json(_messages(wanted), question.form, question.max_tokens, strict=True)
        try:
            said = await self._model.complete(wanted.key, dialects, wanted.seconds)
        except chat.NoAnswer as error:
            raise ApplicationError(
                str(error),
                type="ModelUnavailable",
                non_retryable=not error.retry,
                next_retry_delay=timedelta(seconds=error.delay) if error.delay else None,
            ) from None
        tokens = question.cost if said.tokens is None else said.tokens
        return Reply(text=redact(said.body), tokens=tokens, problem=said.problem)


def _messages(wanted: AskInput) -> list[Any]:
    turns = [("system", wanted.question.system), ("user", wanted.question.user)]
    if wanted.faults:
        again = "Your answer failed these checks. Answer again.\n" + "\n".join(wanted.faults)
        turns += [("assistant", wanted.earlier or "(nothing)"), ("user", again)]
    return [{"role": role, "content": content} for role, content in turns]
