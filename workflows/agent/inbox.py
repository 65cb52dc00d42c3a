"""Takes in people's signals. Those about an action are passed on to it."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError
from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from firsthand.actions.approvals import NAME_GOES_HERE, Attempt, Objected, read_signal
from firsthand.agents.answers import Answer
from firsthand.agents.needs import AgentExtension, Outcome
from firsthand.core.errors import describe
from firsthand.core.text import one_line
from firsthand.workflows.action.desk import DECISIONS, SIGNALS
from firsthand.workflows.agent.board import Board


class Inbox:
    def __init__(self, board: Board) -> None:
        self._board = board
        self.answer: Answer | None = None
        self.extensions: list[AgentExtension] = []
        self.woken = self.cancelled = False

    def cancel(self) -> None:
        self.cancelled = True

    def added_to(self, outcome: Outcome) -> Outcome:
        extensions, self.extensions = (*outcome.extensions, *self.extensions), []
        return outcome.model_copy(update={"extensions": extensions, "cancelled": self.cancelled})

    async def receive(self, signal: str, arguments: Sequence[RawValue]) -> None:
        action = self._board.action
        if signal in SIGNALS and action and action.open:
            with suppress(FailureError):
                handle = workflow.get_external_workflow_handle(action.run)
                return await handle.signal(signal, args=arguments)
        if signal == "recheck":
            self.woken = True
            return None
        fields: dict[str, object] = {}
        refusal: dict[str, object] = {}
        try:
            fields = read_signal([one.payload.data for one in arguments]) if arguments else {}
            self._take(signal, fields)
        except ValidationError as error:
            refusal = {"refused": "malformed", "why": f"{one_line(describe(error), 300)}."}
        except Objected as error:
            refusal = {"refused": error.objection, "why": one_line(str(error))}
        said = {
            "at": workflow.now(),
            "signal": one_line(signal, 40),
            "by": one_line(str(fields["by"]), 200) if "by" in fields else None,
            "id": one_line(str(fields.get("id", "")), 64),
        }
        return self._board.record(Attempt.model_validate(said | refusal))

    def _take(self, signal: str, fields: dict[str, object]) -> None:
        board = self._board
        if signal == "answer":
            self._answer(Answer.model_validate(fields))
        elif signal == "extend_budget":
            extension = AgentExtension.model_validate(fields)
            counted = [known.id for known in board.attempts if known.id and not known.refused]
            if extension.id in counted:
                raise Objected("duplicate", "This extension has been counted.")
            self.extensions.append(extension)
        elif signal in DECISIONS:
            hint = " It waits for an `answer`." if board.question else ""
            raise Objected("late" if board.action else "early", f"No action is open.{hint}")
        else:
            raise Objected("malformed", f"The signals are answer, {', '.join(SIGNALS)}.")

    def _answer(self, answer: Answer) -> None:
        question = self._board.question
        if answer.by == NAME_GOES_HERE:
            raise Objected("malformed", f"Put your own name in place of {NAME_GOES_HERE}.")
        if not question or self.answer:
            raise Objected("late", "No question is open.")
        if answer.question.strip() != question.id:
            raise Objected("wrong request", f"The open question is {question.id}.")
        if workflow.now() >= question.expires_at:
            raise Objected("late", "The question has expired.")
        self.answer = answer
