"""What callers start. The action runs as its own workflow, so cancelling this doesn't stop it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime

from temporalio import workflow

from firsthand.actions.interface import Failure
from firsthand.actions.report import ActionReport
from firsthand.actions.request import ActionRequest, ResolvedRequest
from firsthand.activities.actions.messages import FollowInput, Problem, Submission, SubmitInput
from firsthand.activities.actions.submitting import SubmitActivities
from firsthand.core.stops import Stop
from firsthand.core.value import Keyed
from firsthand.workflows.actions.state import REPORT
from firsthand.workflows.calls import call
from firsthand.workflows.steps import NoWorker, StepFailed
from firsthand.workflows.waiting import BackOff, through_cancel, wait

NAME = "firsthand.submit"
_WORKERS_TRIED = 12  # on a queue whose workers serve different targets


class Caller:
    """Submits one request, and keeps the latest report of its run."""

    def __init__(
        self,
        request: ActionRequest,
        changed: Callable[[], None] = lambda: None,
        task_queue: str | None = None,
    ) -> None:
        self._request, self._changed, self._task_queue = request, changed, task_queue
        self._resolved: ResolvedRequest | None = None
        self.report: ActionReport | None = None

    def hear(self, report: ActionReport) -> None:
        if not self.report or self.report.open:
            self.report = report
            self._changed()

    async def submit(self) -> ActionReport:
        request, info = self._request, workflow.info()
        given = SubmitInput(
            key=f"{request.id}/submit",
            request=request,
            at=workflow.now(),
            caller_began=info.workflow_start_time,
            follower=info.workflow_id if request.wait else None,
        )
        back_off, tries, in_doubt = BackOff(), 0, False
        while not self._resolved:
            try:
                found = await self._call(SubmitActivities.submit, given, "submit the action")
            except NoWorker as nobody:
                found = Submission(problem=Problem(failure=Failure.TRANSIENT, message=str(nobody)))
            except StepFailed:  # it may have started the run, so only an answer ends this
                found, in_doubt = Submission(), True
            self._resolved, tries = found.order, tries + 1
            if found.report and not self.report:
                self.hear(found.report)
            problem = found.problem
            if problem and not in_doubt and self._gives_up(problem, tries, given.at):
                self.hear(self._not_submitted(problem))
                break
            if not self._resolved and (in_doubt or not (problem and problem.ours)):
                await wait(lambda: False, back_off.next())
        assert self.report
        return self.report

    async def result(self) -> ActionReport:
        back_off = BackOff(first=5)
        while self.report and self.report.open and self._resolved:
            await wait(lambda: self.report and not self.report.open, back_off.next())
            if self.report.open:
                given = FollowInput(
                    key=f"{self._request.id}/follow",
                    order=self._resolved,
                    run_id=self.report.run_id,
                )
                with suppress(StepFailed):
                    found = await self._call(SubmitActivities.follow, given, "check on the run")
                    if found.report:
                        self.hear(found.report)
        assert self.report
        return self.report

    async def _call(
        self, method: Callable[..., Awaitable[Submission]], given: Keyed, summary: str
    ) -> Submission:
        queue = self._task_queue
        return await call(
            method, given, summary, seconds=25, attempts=1, heartbeats=False, task_queue=queue
        )

    def _gives_up(self, problem: Problem, tries: int, since: datetime) -> bool:
        budget = self._request.budget
        if problem.failure.is_final or problem.ours:
            return problem.failure.is_final or tries >= _WORKERS_TRIED
        if self._request.wait:
            return (workflow.now() - since).total_seconds() > budget.max_wall_time
        return tries > budget.max_retries

    def _not_submitted(self, problem: Problem) -> ActionReport:
        refused = problem.failure.is_final or problem.ours
        return ActionReport.of(
            self._request,
            run=workflow.info().workflow_id,
            status=Stop.FAILED if refused else Stop.UNKNOWN,
            reason=f"It was not submitted. {problem.message}",
            needs=None if refused else "Submit the same key again later.",
        )


@workflow.defn(name=NAME)
class SubmitWorkflow:
    @workflow.init
    def __init__(self, request: ActionRequest) -> None:
        self._caller = Caller(request)

    @workflow.run
    async def run(self, request: ActionRequest) -> ActionReport:
        def leave() -> None:
            raise asyncio.CancelledError

        return await through_cancel(self._serve(request), leave)

    async def _serve(self, request: ActionRequest) -> ActionReport:
        report = await self._caller.submit()
        return await self._caller.result() if request.wait else report

    @workflow.signal(name=REPORT)
    def hear(self, report: ActionReport) -> None:
        self._caller.hear(report)
