"""One turn of one run: its state, what it spends, and the step that it is writing down."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from firsthand.actions.request import digest
from firsthand.agents.agent import Agent
from firsthand.agents.context import Context
from firsthand.agents.findings import Category, Finding, blocking
from firsthand.agents.runtime.needs import AgentTerms, Decider, End
from firsthand.agents.runtime.state import AgentState, Checked, Position, Step
from firsthand.core.budget import Spend
from firsthand.core.redact import redact
from firsthand.core.stops import Stop, decide
from firsthand.core.text import one_line
from firsthand.core.verdict import Verdict

_PASSED = Checked(verdict=Verdict.PASS)


class Halt(Exception):
    def __init__(self, end: End) -> None:
        self.end = end


class Spent(Exception):
    """No more may be spent: `limit` names a budget or a critic, or is None after a cancel."""

    def __init__(self, limit: str | None, detail: str = "") -> None:
        self.limit, self.detail = limit, detail


def safe(text: object, limit: int = 500) -> str:
    return one_line(redact(str(text)[: 8 * limit]), limit)


def explain(error: Exception) -> str:
    plain = isinstance(error, ValueError)
    return safe(error if plain else f"{type(error).__name__}: {error}")


class AgentRun:
    def __init__(self, agent: Agent, terms: AgentTerms, state: AgentState, now: datetime) -> None:
        self.agent, self.terms, self.state, self.now = agent, terms, state, now
        self.closed: list[Step] = []
        self.stage = 0  # the first that is not complete; past the last when all are

    @property
    def is_complete(self) -> bool:
        return self.stage == len(self.agent.plan)

    @property
    def elapsed(self) -> float:
        return max(0, (self.now - self.state.started).total_seconds() - self.state.waited)

    def seconds(self, most: float) -> float:
        """A call gets no more than the wall time that is left."""
        return max(1, min(most, self.state.budget.max_wall_time - self.elapsed))

    def context(self, **more: Any) -> Context:
        state = self.state
        return Context(
            state.task, state.evidence, self.now, state.budget, state.spent, state.withdrawn, **more
        )

    def afford(self, more: Spend) -> None:
        state = self.state
        if state.cancelled:
            raise Spent(None)
        # Only what is about to be spent matters: a server may report more tokens than it was given.
        spent, elapsed = state.spent, self.elapsed + more.wall_time
        total = Spend(
            steps=more.steps and spent.steps + more.steps,
            tokens=more.tokens and spent.tokens + more.tokens,
            tool_cost=more.tool_cost and round(spent.tool_cost + more.tool_cost, 9),
            wall_time=elapsed,
        )
        if limit := state.budget.exceeded_by(total):
            raise Spent(limit)

    def charge(self, tokens: int = 0, cost: float = 0) -> None:
        spent = self.state.spent
        total = round(spent.tool_cost + cost, 9)
        self.state.spent = replace(spent, tokens=spent.tokens + tokens, tool_cost=total)
        if step := self.state.step:
            step.tokens += tokens
            step.cost += cost

    def pay(self, cost: float, delay: float = 0) -> None:
        """For a tool's call, before it is made."""
        self.afford(Spend(tool_cost=cost, wall_time=delay))
        self.charge(cost=cost)

    def known(self) -> str:
        """A digest of the evidence that counts, whatever its ids and times."""
        known = [e.signature + e.content for e in self.state.evidence if not e.objection(self.now)]
        return digest(sorted(known), length=8)

    def position(self) -> Position:
        state = self.state
        verified = tuple(c.name for c in state.conditions if c.verdict is Verdict.PASS)
        whole = digest(verified, self.known(), state.withdrawn, length=8)
        return Position(state=whole, verified=verified)

    def open_step(self, by: Literal["planner", "runtime"]) -> Step:
        state = self.state
        before = self.close_step() or self.position()
        state.spent = replace(state.spent, steps=state.spent.steps + 1)
        state.step = Step(number=state.spent.steps, at=self.now, by=by, before=before)
        return state.step

    def close_step(self) -> Position | None:
        state = self.state
        if not (step := state.step):
            return None
        step.after, state.step = self.position(), None
        self.closed.append(step)
        stopped = blocking(step.findings)
        outcome = " ".join(e.id for e in step.results if not e.void and e.origin != "model")
        line = f"{one_line(str(step.call or 'no call'), 150)}: "
        line += outcome or (one_line(stopped[0].message, 200) if stopped else "no result")
        state.recent = [*state.recent[-5:], line]
        if stopped and line not in state.tried:
            state.tried = [*state.tried[-9:], line]
        return step.after

    def checked(self, name: str, verdict: Verdict = Verdict.PASS, reason: str = "") -> None:
        if step := self.state.step:
            plain = verdict is Verdict.PASS and not reason
            step.checks[name] = _PASSED if plain else Checked(verdict=verdict, reason=reason)

    def note(self, *findings: Finding) -> None:
        """Puts them in the trace, and before the planner."""
        state = self.state
        for finding in findings:
            if finding not in state.feedback:
                state.feedback = [*state.feedback[-7:], finding]
            if state.step and finding not in state.step.findings:
                state.step.findings.append(finding)

    def object(self, by: str, category: Category, message: str, **more: Any) -> Finding:
        """A finding of the runtime's own."""
        finding = Finding(category=category, message=safe(message), by=by, **more)
        self.checked(by, Verdict.FAIL if finding.blocks_completion else Verdict.PASS)
        self.note(finding)
        return finding

    def decider(self, by: str, cites: Iterable[str] = ()) -> Decider:
        return Decider(by=by, step=self.state.spent.steps, cites=tuple(dict.fromkeys(cites)))

    def fail(
        self, reason: str, by: str, cites: Iterable[str] = (), verdict: Verdict = Verdict.FAIL
    ) -> Halt:
        status = decide(
            goals=verdict, rules=Verdict.UNKNOWN, evidence=Verdict.UNKNOWN, effect=self.state.effect
        )
        undecided = status is Stop.UNKNOWN or by == "planner"
        needs = "A person must take it up." if undecided else None
        return Halt(End(status=status, reason=reason, needs=needs, why=self.decider(by, cites)))
