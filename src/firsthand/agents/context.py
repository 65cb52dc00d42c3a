"""What an author's conditions, rules and critics may see."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from firsthand.actions.interface import Facts
from firsthand.agents.evidence import AgentClaim, AgentEvidence, Call
from firsthand.core.budget import Budget, Spend
from firsthand.core.value import Value


class Task(Value):
    """All of it comes from the caller. Only `text` may be written by an outsider."""

    text: str
    inputs: Facts = {}
    requester: str
    key: str


class Context:
    """It notes what is read through it, so that nobody has to cite evidence by hand."""

    def __init__(
        self,
        task: Task,
        evidence: Sequence[AgentEvidence],
        now: datetime,
        budget: Budget,
        spent: Spend,
        down: Sequence[str],
        *,
        call: Call | None = None,
        result: AgentEvidence | None = None,
        reply: str | None = None,
        claims: Sequence[AgentClaim] = (),
    ) -> None:
        self.task, self.now, self.budget, self.spent = task, now, budget, spent
        self.down = down  # optional tools that the run goes on without
        self.call = call  # the call that is proposed, or has just been made
        self.result = result  # its raw result, for a postcondition
        self.reply, self.claims = reply, claims  # the draft, for a critic of the task
        self._evidence = evidence
        self.read: dict[str, AgentEvidence] = {}
        self.expired: dict[str, AgentEvidence] = {}

    def fact(self, tool: str, /, **args: Any) -> AgentEvidence | None:
        """The newest result of `tool`, with these arguments, that still counts."""
        return self._cite(self._current(self._matching(tool, args, before=False)[-1:]))

    def facts(self, tool: str, /, **args: Any) -> list[AgentEvidence]:
        """All such results, oldest first."""
        found = self._current(self._matching(tool, args, before=False))
        self._cite(found)
        return found

    def before(self, tool: str, /, **args: Any) -> AgentEvidence | None:
        """The newest such result from before an action. Alone, it satisfies no condition."""
        return self._cite(self._matching(tool, args, before=True)[-1:])

    def _current(self, known: list[AgentEvidence]) -> list[AgentEvidence]:
        self.expired |= {found.id: found for found in known if found.has_expired(self.now)}
        return [found for found in known if found.id not in self.expired]

    def _matching(self, tool: str, args: Facts, before: bool) -> list[AgentEvidence]:
        scope = to_jsonable_python(args).items() if args else ()
        return [
            found
            for found in self._evidence
            if found.call.tool == tool
            and found.kind != "model"
            and not found.void
            and found.before_action is before
            and all(found.call.args.get(name) == value for name, value in scope)
        ]

    def _cite(self, found: list[AgentEvidence]) -> AgentEvidence | None:
        self.read |= {evidence.id: evidence for evidence in found}
        return found[-1] if found else None
