"""a turn of the pure loop → what it needs of the world → the next turn, until it stops"""

from collections.abc import Sequence
from typing import NoReturn

from temporalio import workflow
from temporalio.common import RawValue

from firsthand.actions.report import MEMO, ActionReport
from firsthand.activities.agents.messages import AGENT, AdvanceInput
from firsthand.activities.agents.turns import TURN_SECONDS, TurnActivities
from firsthand.agents.loop import Turn
from firsthand.agents.needs import End, Outcome
from firsthand.agents.report import AgentReport, AgentRequest
from firsthand.core.stops import Stop
from firsthand.workflows.action.calls import call
from firsthand.workflows.action.state import REPORT
from firsthand.workflows.action.workflow import STATUS
from firsthand.workflows.agent.board import Board
from firsthand.workflows.agent.errands import Errands
from firsthand.workflows.agent.inbox import Inbox
from firsthand.workflows.steps import StepFailed
from firsthand.workflows.waiting import BackOff, through_cancel, wait

# Far below Temporal's limits, so that a worker which takes a run over replays little.
_MAX_EVENTS, _MAX_BYTES = 1000, 6_000_000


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
        outcome = self._board.resumed
        while True:
            need = self._board.adopt(await self._turn(outcome))
            if isinstance(need, End) and not need.wakes_at:
                return need
            outcome = await self._errands.run(need)
            info = workflow.info()
            events, size = info.get_current_history_length(), info.get_current_history_size()
            # A new history would not know of a cancel.
            if (events > _MAX_EVENTS or size > _MAX_BYTES) and not self._inbox.cancelled:
                self._board.resumed = outcome
                return None

    async def _turn(self, outcome: Outcome) -> Turn:
        """If the author's code can't run, the run waits for a mended worker."""
        board, inbox, back_off = self._board, self._inbox, BackOff(first=5)
        while True:
            outcome = inbox.added_to(outcome)
            given = AdvanceInput(
                key=board.key("advance"),
                agent=board.request.agent,
                state=board.state,
                outcome=outcome,
                at=workflow.now(),
            )
            try:
                return await call(
                    TurnActivities.advance, given, "check and decide", seconds=TURN_SECONDS + 30
                )
            except StepFailed as failure:
                end = End(status=Stop.UNKNOWN, reason=f"The agent's code could not run: {failure}")
            if inbox.cancelled:
                return Turn(state=board.state, need=end)
            needs = "Mend the worker, and the run goes on by itself. Or cancel it."
            since, until, inbox.woken = workflow.now(), back_off.next(), False
            board.show(end.model_copy(update={"needs": needs, "wakes_at": until}))
            await wait(lambda: inbox.woken or inbox.cancelled, until)
            board.show(None)
            waited = outcome.waited + (workflow.now() - since).total_seconds()
            outcome = outcome.model_copy(update={"waited": waited})

    def _continue(self) -> NoReturn:
        board = self._board
        carried = board.carried(self._inbox.added_to(board.resumed))
        request = board.request.model_copy(update={"carried": carried})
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
