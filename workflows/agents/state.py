"""What one run knows, and how it tells Temporal and its callers."""

from temporalio import workflow

from firsthand.actions.approvals import Attempt
from firsthand.actions.report import ActionReport, RunMemo
from firsthand.actions.request import digest
from firsthand.agents.report import AgentReport, AgentRequest, Carried
from firsthand.agents.runtime.loop import Turn
from firsthand.agents.runtime.needs import Ask, End, Need
from firsthand.agents.runtime.state import AgentState, Step
from firsthand.core.stops import Stop
from firsthand.workflows import ui
from firsthand.workflows.agents.details import details

_MAX_TRACE = 400_000  # bytes in a report; older steps stay in the history
_MAX_ATTEMPTS = 50
_RUNNING = End(status=Stop.UNKNOWN, reason="It is still running.")


class AgentRunState:
    def __init__(self, request: AgentRequest) -> None:
        info, budget = workflow.info(), request.budget
        fresh = AgentState(
            task=request.given, started=info.workflow_start_time, given=budget, budget=budget
        )
        carried = (request.carried if info.continued_run_id else None) or Carried(state=fresh)
        self.request = request.model_copy(update={"carried": None})
        self.state = carried.state
        self.outcome = carried.outcome  # what the next turn is told
        self.action: ActionReport | None = carried.action
        self.attempts = list(carried.attempts)
        self.question: Ask | None = None
        self.submitting = False  # an action may have been started, and nothing is known of it
        self.standing, self._open = _RUNNING, True
        self._trace: list[tuple[Step, int]] = []
        self._keep(carried.trace)

    def key(self, name: str) -> str:
        task = digest(self.request.agent, self.state.task.key)
        return f"{task}/{self.state.spent.steps}/{self.state.awaiting}/{name}"

    def adopt(self, turn: Turn) -> Need:
        self.state = turn.state
        self._keep(turn.steps)
        return turn.need

    def _keep(self, steps: tuple[Step, ...]) -> None:
        self._trace += [(step, len(step.model_dump_json().encode())) for step in steps]
        while sum(size for _, size in self._trace) > _MAX_TRACE:
            del self._trace[0]

    def record(self, attempt: Attempt) -> None:
        self.attempts = [*self.attempts[1 - _MAX_ATTEMPTS :], attempt]
        self.describe()

    def carried(self) -> Carried:
        return Carried(
            state=self.state,
            outcome=self.outcome,
            trace=tuple(step for step, _ in self._trace),
            action=self.action,
            attempts=tuple(self.attempts),
        )

    def report(self) -> AgentReport:
        steps = [step for step, _ in self._trace]
        report = AgentReport.of(
            self.request,
            self.state,
            **{name: value for name, value in self.standing if name != "kind"},
            run=workflow.info().workflow_id,
            open=self._open,
            question=self.question,
            attempts=self.attempts,
            trace=[*steps, *filter(None, [self.state.step])],
        )
        report = report.with_action(self.action) if self.action else report
        doubt = {"effect": "unknown", "retry_safe": False}
        return report.model_copy(update=doubt) if self.submitting else report

    def run_memo(self) -> RunMemo:
        report = self.report()
        return RunMemo(
            **report.model_dump(include={"status", "reason", "effect", "expires_at"}),
            request=self.request.id,
            what=self.request.what,
            paused=report.wakes_at is not None,
            ended=not self._open,
            part=self.action and self.action.run,
        )

    def show(self, standing: End | None) -> None:
        self.standing = standing or _RUNNING
        ui.post(self.run_memo())
        self.describe()

    def describe(self) -> None:
        workflow.set_current_details(details(self.report()))

    def close(self, end: End) -> AgentReport:
        self._open = False
        self.show(end)
        return self.report()
