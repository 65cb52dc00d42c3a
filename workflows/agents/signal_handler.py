"""Takes in people's signals. Those about an action are passed on to it."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError
from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from firsthand.actions.approvals import DECISIONS, NAME_GOES_HERE, Attempt, Objected, read_signal
from firsthand.activities.agents.answers import AnswerActivities
from firsthand.activities.agents.messages import SignatureInput
from firsthand.agents.answers import Answer, signed_text
from firsthand.agents.runtime.needs import AgentExtension, Ask, Outcome
from firsthand.core.errors import describe
from firsthand.core.text import one_line
from firsthand.workflows.actions.signal_handler import SIGNALS
from firsthand.workflows.agents.state import AgentRunState
from firsthand.workflows.calls import call
from firsthand.workflows.steps import StepFailed

_MAX_UNCHECKED = 20


class AgentSignalHandler:
    def __init__(self, run_state: AgentRunState) -> None:
        self._run_state = run_state
        self.answer: Answer | None = None
        self.asked: Ask | None = None  # also while an answer to it is being checked
        self.unchecked: list[tuple[Attempt, dict[str, object]]] = []
        self.extensions: list[AgentExtension] = []
        self.woken = self.cancelled = False

    def cancel(self) -> None:
        self.cancelled = True

    def added_to(self, outcome: Outcome) -> Outcome:
        extensions, self.extensions = (*outcome.extensions, *self.extensions), []
        return outcome.model_copy(update={"extensions": extensions, "cancelled": self.cancelled})

    async def receive(self, signal: str, arguments: Sequence[RawValue]) -> None:
        action = self._run_state.action
        if signal in SIGNALS and action and action.open:
            with suppress(FailureError):
                handle = workflow.get_external_workflow_handle(action.run)
                return await handle.signal(signal, args=arguments)
        if signal == "recheck":
            self.woken = True
            return None
        fields: dict[str, object] = {}
        refusal: Objected | None = None
        try:
            fields = read_signal([one.payload.data for one in arguments]) if arguments else {}
            self._take(signal, fields)
        except ValidationError as error:
            refusal = Objected("malformed", f"{one_line(describe(error), 300)}.")
        except Objected as error:
            refusal = error
        sent = Attempt.as_sent(signal, fields, workflow.now())
        if refusal:
            return self._run_state.record(sent.refused_as(refusal.objection, str(refusal)))
        if signal == "answer" and not self.answer:
            return self.unchecked.append((sent, fields))
        return self._run_state.record(sent)

    async def check_answers(self) -> None:
        """The first whose signature holds counts, so that a forged one can't crowd it out."""
        while self.unchecked:
            sent, fields = self.unchecked[0]
            self._run_state.record(await self._check(sent, fields))
            del self.unchecked[0]

    async def _check(self, sent: Attempt, fields: dict[str, object]) -> Attempt:
        if self.answer:
            return sent.refused_as("late", "No question is open.")
        answer = Answer.model_validate(fields)
        given = SignatureInput(
            key=self._run_state.key("check_answer"),
            by=answer.by,
            text=signed_text(workflow.info().workflow_id, fields).decode(),
            signature=answer.signature,
        )
        try:
            found = await call(
                AnswerActivities.check, given, "check the answer", seconds=20, heartbeats=False
            )
        except StepFailed as failure:
            return sent.refused_as("unsigned", f"It could not be checked. Send it again. {failure}")
        if found.refusal:
            return sent.refused_as("unsigned", found.refusal)
        self.answer = answer
        return sent.model_copy(update={"signed": found.signed})

    def _take(self, signal: str, fields: dict[str, object]) -> None:
        run_state = self._run_state
        if signal == "answer":
            self._answer(Answer.model_validate(fields))
        elif signal == "extend_budget":
            extension = AgentExtension.model_validate(fields)
            counted = [known.id for known in run_state.attempts if known.id and not known.refused]
            if extension.id in counted:
                raise Objected("duplicate", "This extension has been counted.")
            self.extensions.append(extension)
        elif signal in DECISIONS:
            hint = " It waits for an `answer`." if run_state.question else ""
            raise Objected("late" if run_state.action else "early", f"No action is open.{hint}")
        else:
            raise Objected("malformed", f"The signals are answer, {', '.join(SIGNALS)}.")

    def _answer(self, answer: Answer) -> None:
        question = self.asked
        if answer.by == NAME_GOES_HERE:
            raise Objected("malformed", f"Put your own name in place of {NAME_GOES_HERE}.")
        if not question or self.answer or len(self.unchecked) >= _MAX_UNCHECKED:
            raise Objected("late", "No question is open.")
        if answer.question.strip() != question.id:
            raise Objected("wrong request", f"The open question is {question.id}.")
        if workflow.now() >= question.expires_at:
            raise Objected("late", "The question has expired.")
        if not workflow.patched(f"answers-are-checked-{question.id}"):
            self.answer = answer
