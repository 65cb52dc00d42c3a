"""a turn of the pure loop → what it needs of the world → the next turn, until it stops"""

from collections.abc import Sequence
from datetime import datetime
from typing import NoReturn

from temporalio import workflow
from temporalio.common import RawValue

from firsthand.actions.report import MEMO, ActionReport
from firsthand.activities.agents.messages import AGENT, AdvanceInput
from firsthand.activities.agents.turns import TURN_SECONDS, TurnActivities
from firsthand.agents.loop import Turn
from firsthand.agents.needs import End
from firsthand.agents.report import AgentReport, AgentRequest
from firsthand.core.stops import Stop
from firsthand.workflows.action.calls import call
from firsthand.workflows.action.state import REPORT
from firsthand.workflows.action.workflow import STATUS
from firsthand.workflows.agent.board import Board
from firsthand.workflows.agent.errands import Errands
from firsthand.workflows.agent.inbox import Inbox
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
        self._board = board = Board(request)
        self._inbox = Inbox(board)
        self._errands = Errands(board, self._inbox)

    @workflow.run
    async def run(self, request: AgentRequest) -> AgentReport:
        if not (end := await through_cancel(self._loop(), self._inbox.cancel)):
            self._continue()
        return self._board.close(end)

    async def _loop(self) -> End | None:
        """None if the history is long."""
        board, inbox, back_off = self._board, self._inbox, BackOff(first=5)
        # A new history would not know of a cancel.
        while inbox.cancelled or not _history_is_long():
            board.outcome = inbox.added_to(board.outcome)
            try:
                need = board.adopt(await self._turn())
            except StepFailed as failure:
                end = End(status=Stop.UNKNOWN, reason=f"The agent's code could not run: {failure}")
                if inbox.cancelled:
                    return end
                await self._wait_for_a_worker(end, back_off.next())
                continue
            if isinstance(need, End) and not need.wakes_at:
                return need
            board.outcome = await self._errands.run(need)
            back_off = BackOff(first=5)
        return None

    async def _turn(self) -> Turn:
        board = self._board
        given = AdvanceInput(
            key=board.key("advance"),
            agent=board.request.agent,
            state=board.state,
            outcome=board.outcome,
            at=workflow.now(),
        )
        return await call(
            TurnActivities.advance, given, "check and decide", seconds=TURN_SECONDS + 30
        )

    async def _wait_for_a_worker(self, end: End, until: datetime) -> None:
        needs = "Mend the worker, and the run goes on by itself. Or cancel it."
        paused = await self._errands.run(end.model_copy(update={"needs": needs, "wakes_at": until}))
        last = self._board.outcome
        self._board.outcome = last.model_copy(update={"waited": last.waited + paused.waited})

    def _continue(self) -> NoReturn:
        board = self._board
        board.outcome = self._inbox.added_to(board.outcome)
        request = board.request.model_copy(update={"carried": board.carried()})
        workflow.continue_as_new(request, memo={MEMO: board.slate()})

    @workflow.signal(name=REPORT)
    def hear(self, report: ActionReport) -> None:
        self._errands.hear(report)

    # Raw, because Temporal drops a signal that it can't decode, and tells nobody.
    @workflow.signal(dynamic=True, unfinished_policy=workflow.HandlerUnfinishedPolicy.ABANDON)
    async def receive(self, name: str, arguments: Sequence[RawValue]) -> None:
        await self._inbox.receive(name, arguments)

    @workflow.query(name=STATUS)
    def status(self) -> AgentReport:
        return self._board.report()
