"""Drives the pure loop with no Temporal: a clock, and a world that answers what the loop needs."""

import json
from datetime import UTC, datetime, timedelta

from firsthand import ActionReport, AgentReport, AgentRequest, Budget, Stop
from firsthand.agents import Call
from firsthand.agents.answers import Answer
from firsthand.agents.evidence import storable
from firsthand.agents.runtime.loop import advance
from firsthand.agents.runtime.needs import (
    Act,
    AgentSettings,
    AgentTerms,
    Ask,
    End,
    Outcome,
    Result,
    Thought,
)
from firsthand.agents.runtime.state import AgentState
from firsthand.extend import ActionError

START = datetime(2026, 3, 2, tzinfo=UTC)


class Episode:
    """By default all goes well, and the planner follows `moves`."""

    def __init__(
        self, agent, *moves, task="Do it.", inputs=None, reviews=("[]",), settings=None, **budget
    ):
        self.agent, self.moves, self.reviews = agent, list(moves), list(reviews)
        self.request = AgentRequest(
            agent=agent.name,
            task=task,
            inputs=inputs or {},
            requester="bob",
            budget=Budget(**budget),
        )
        self.terms = AgentTerms(settings=AgentSettings(**(settings or {})), model_tokens=100)
        given = self.request.budget
        self.state = AgentState(task=self.request.given, started=START, given=given, budget=given)
        self.now, self.answers, self.stored = START, [], True
        self.trace, self.prompts, self.actions, self.questions, self.work = [], [], [], [], []

    def passes(self, seconds):
        self.now += timedelta(seconds=seconds)

    def play(self, outcome=None, most=2000):
        """Up to the next stop or pause."""
        outcome = outcome or Outcome()
        for _ in range(most):
            if self.stored:  # as between two activities
                self.state = AgentState.model_validate_json(self.state.model_dump_json())
            turn = advance(self.agent, self.terms, self.state, outcome, self.now)
            self.trace += turn.steps
            if not (outcome := self.meet(turn.need)):
                end = {name: value for name, value in turn.need if name != "kind"}
                return AgentReport.of(self.request, self.state, run="", trace=self.trace, **end)
        raise AssertionError("it never stopped")

    def meet(self, need):
        if isinstance(need, End):
            return None
        if isinstance(need, Act):
            self.actions.append(need.request)
            return self.act(need.request)
        if isinstance(need, Ask):
            self.questions.append(need.text)
            return self.ask(need)
        self.work.append(need)
        self.prompts += need.prompts
        self.passes(need.delay)
        results = tuple(map(self.read, need.reads))
        return Outcome(results=results, thoughts=tuple(map(self.think, need.prompts)))

    def read(self, read):
        tool = self.agent.reads[read.call.tool]
        tool = tool.fallback if read.fallback else tool
        try:
            return Result(data=storable(tool.signature.call(read.call.args, self.state.task)))
        except ActionError as error:
            return Result(failure=error.failure, message=str(error))

    def think(self, prompt):
        script = self.moves if prompt.tools else self.reviews
        entry = script.pop(0) if len(script) > 1 else script[0]
        entry = entry(json.loads(prompt.user)) if callable(entry) else entry
        if isinstance(entry, Thought):
            return entry
        if prompt.tools:
            return Thought(call=Call.of(entry) if isinstance(entry, str) else entry, tokens=10)
        return Thought(text=f'{{"findings": {entry}}}', tokens=10)

    def act(self, request):
        return Outcome(action=ended(request, Stop.SUCCEEDED, "applied", provider_ref="ref-1"))

    def ask(self, question):
        text = self.answers.pop(0) if self.answers else "yes"
        return Outcome(answer=text and Answer(question=question.id, text=text, by="user"))


def ended(request, status, effect, **more):
    reason = f"The action ended {status}."
    return ActionReport.of(request, run="run", status=status, effect=effect, reason=reason, **more)
