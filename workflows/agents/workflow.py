"""a turn of the pure loop → what it needs of the world → the next turn, until it stops"""

from collections.abc import Sequence
from datetime import datetime
from typing import NoReturn

from temporalio import workflow
from temporalio.common import RawValue

from firsthand.actions.report import MEMO, ActionReport
from firsthand.activities.agents.messages import AGENT, AdvanceInput
from firsthand.activities.agents.turns import TURN_SECONDS, TurnActivities
from firsthand.agents.report import AgentReport, AgentRequest
from firsthand.agents.runtime.loop import Turn
from firsthand.agents.runtime.needs import End
from firsthand.core.stops import Stop
from firsthand.workflows.actions.state import REPORT
from firsthand.workflows.actions.workflow import STATUS
from firsthand.workflows.agents.signal_handler import AgentSignalHandler
from firsthand.workflows.agents.state import AgentRunState
from firsthand.workflows.agents.step_executor import StepExecutor
from firsthand.workflows.calls import call
from firsthand.workflows.steps import StepFailed
from firsthand.workflows.waiting import BackOff, through_cancel

# Far below Temporal's limits, so that a worker which takes a run over replays little.
_MAX_EVENTS, _MAX_BYTES = 1000, 6_000_000


def _history_is_long() -> bool:
    info = workflow.info()
    return (
        info.get_current_history_length() > _MAX_EVENTS
        or info.get_current_history_size() > _MAX_BYTES
    )


@workflow.defn(name=AGENT)
class AgentWorkflow:
    """Runs an agent that its worker knows. Every stop is a result, not a workflow failure."""

    @workflow.init
    def __init__(self, request: AgentRequest) -> None:
        self._run_state = run_state = AgentRunState(request)
        self._inbox = AgentSignalHandler(run_state)
        self._executor = StepExecutor(run_state, self._inbox)

    @workflow.run
    async def run(self, request: AgentRequest) -> AgentReport:
        if not (end := await through_cancel(self._loop(), self._inbox.cancel)):
            self._continue()
        return self._run_state.close(end)

    async def _loop(self) -> End | None:
        """None if the history is long."""
        run_state, inbox, back_off = self._run_state, self._inbox, BackOff(first=5)
        # A new history would not know of a cancel.
        while inbox.cancelled or not _history_is_long():
            run_state.outcome = inbox.added_to(run_state.outcome)
            try:
                need = run_state.adopt(await self._turn())
            except StepFailed as failure:
                end = End(status=Stop.UNKNOWN, reason=f"The agent's code could not run: {failure}")
                if inbox.cancelled:
                    return end
                await self._wait_for_a_worker(end, back_off.next())
                continue
            if isinstance(need, End) and not need.wakes_at:
                return need
            run_state.outcome = await self._executor.run(need)
            back_off = BackOff(first=5)
        return None

    async def _turn(self) -> Turn:
        run_state = self._run_state
        given = AdvanceInput(
            key=run_state.key("advance"),
            agent=run_state.request.agent,
            state=run_state.state,
            outcome=run_state.outcome,
            at=workflow.now(),
        )
        return await call(
            TurnActivities.advance, given, "check and decide", seconds=TURN_SECONDS + 30
        )

    async def _wait_for_a_worker(self, end: End, until: datetime) -> None:
        needs = "Mend the worker, and the run goes on by itself. Or cancel it."
        paused = await self._executor.run(
            end.model_copy(update={"needs": needs, "wakes_at": until})
        )
        last = self._run_state.outcome
        self._run_state.outcome = last.model_copy(update={"waited": last.waited + paused.waited})

    def _continue(self) -> NoReturn:
        run_state = self._run_state
        run_state.outcome = self._inbox.added_to(run_state.outcome)
        request = run_state.request.model_copy(update={"carried": run_state.carried()})
        workflow.continue_as_new(request, memo={MEMO: run_state.run_memo()})

    @workflow.signal(name=REPORT)
    def hear(self, report: ActionReport) -> None:
        self._executor.hear(report)

    # Raw, because Temporal drops a signal that it can't decode, and tells nobody.
    @workflow.signal(dynamic=True, unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def receive(self, name: str, arguments: Sequence[RawValue]) -> None:
        await self._inbox.receive(name, arguments)

    @workflow.query(name=STATUS)
    def status(self) -> AgentReport:
        return self._run_state.report()
