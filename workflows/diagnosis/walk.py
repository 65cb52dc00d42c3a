"""Follows each verified hypothesis to the neighbour that it points to, the best one first.

A neighbour is a child workflow that returns only its findings, so that its raw evidence doesn't
fill the diagnosis's history.
"""

import asyncio

from temporalio import workflow
from temporalio.exceptions import CancelledError, ChildWorkflowError

from firsthand.core.budget import Budget, Spend
from firsthand.core.text import markdown
from firsthand.core.value import Value
from firsthand.diagnosis import chain
from firsthand.diagnosis.planning import Plan
from firsthand.diagnosis.report import Findings, Hypothesis
from firsthand.diagnosis.targets import NEIGHBOUR_WORKFLOW, Neighbour
from firsthand.workflows.diagnosis.examination import Examination
from firsthand.workflows.diagnosis.request import DiagnoseRequest
from firsthand.workflows.steps import OutOfBudget, StepFailed, Steps


class NeighbourRequest(Value):
    format: int = 1
    diagnosis: DiagnoseRequest  # with what is left of its budget
    neighbour: Neighbour


class NeighbourResult(Value):
    format: int = 1
    findings: Findings = Findings()
    cut_short: str | None = None  # why it didn't come to its end
    cancelled: bool = False
    steps: int = 0
    tool_cost: float = 0


@workflow.defn(name=NEIGHBOUR_WORKFLOW)
class NeighbourWorkflow:
    @workflow.run
    async def run(self, request: NeighbourRequest) -> NeighbourResult:
        steps = Steps(request.diagnosis.budget)
        examination = Examination(request.diagnosis, steps, request.neighbour)
        why, cancelled = None, False
        try:
            await examination.run(await examination.make_plan())
        except OutOfBudget as limit:
            why = f"the budget {limit} ran out; raise it under [budget]"
        except StepFailed as failure:
            why = f"a step could not be finished ({failure})"
        except asyncio.CancelledError:
            why, cancelled = "the diagnosis was cancelled", True
        if lost := examination.assessment.unreachable:
            why = f"nothing was collected there ({lost}); see `firsthand doctor --host`"
        return NeighbourResult(
            findings=examination.assessment.findings,
            cut_short=why,
            cancelled=cancelled,
            steps=steps.spent.steps,
            tool_cost=steps.spent.tool_cost,
        )


class Walk:
    def __init__(self, request: DiagnoseRequest, plan: Plan, steps: Steps) -> None:
        self.cancelled = False
        self._request, self._plan, self._steps = request, plan, steps
        self._examined: dict[str, NeighbourResult] = {}

    async def follow(self, findings: Findings, path: tuple[Neighbour, ...] = ()) -> Findings:
        """`path` is the way by which the target of these findings was reached."""
        leads = chain.to_follow(findings)
        # Fallbacks are the candidates for one link, so each is looked at, and all at one time.
        rivals = [h for h in leads if h.fallback and not self._objection(findings, h, path)]
        await self._examine_together([lead.because for lead in rivals if lead.because])
        for lead in leads:
            assert lead.because
            if why := self._objection(findings, lead, path):
                findings = chain.not_followed(findings, lead, why)
                continue
            result = await self._examine(lead.because, self._steps.left())
            there = await self.follow(result.findings, (*path, lead.because))
            findings = chain.join(findings, lead, there, result.cut_short)
        return chain.settled(findings)

    async def _examine_together(self, neighbours: list[Neighbour]) -> None:
        new = {one.key: one for one in neighbours if one.key not in self._examined}
        chosen = list(new.values())[: self._plan.walk.max_targets - len(self._examined)]
        if len(chosen) < 2:
            return
        left = self._steps.left()
        share = {
            name: getattr(left, name) // len(chosen) for name in ("max_steps", "max_tool_cost")
        }
        try:
            await asyncio.gather(*(self._examine(n, left.model_copy(update=share)) for n in chosen))
        except asyncio.CancelledError:
            self.cancelled = True

    def _objection(
        self, findings: Findings, lead: Hypothesis, path: tuple[Neighbour, ...]
    ) -> str | None:
        neighbour, plan = lead.because, self._plan
        assert neighbour
        passed = [(plan.target, plan.kind), *((earlier.target, earlier.kind) for earlier in path)]
        if self.cancelled:
            return "the diagnosis was cancelled"
        if not chain.shows_dependency(findings, neighbour):
            return "the evidence that this target depends on it is too weak"
        if (neighbour.target, neighbour.kind) in passed:
            return "the chain has come from there, so it is a cycle"
        if len(path) >= plan.walk.max_depth:
            return "the chain has reached walk.max_depth; raise it"
        if neighbour.key not in self._examined and len(self._examined) >= plan.walk.max_targets:
            return "walk.max_targets have been examined; raise it"
        return None

    async def _examine(self, neighbour: Neighbour, budget: Budget) -> NeighbourResult:
        if neighbour.key in self._examined:
            return self._examined[neighbour.key]
        steps, summary = self._steps, f"examine {neighbour.target}"
        diagnosis = self._request.model_copy(update={"budget": budget})
        steps.running.append(summary)
        try:
            result = await workflow.execute_child_workflow(
                NeighbourWorkflow.run,
                NeighbourRequest(diagnosis=diagnosis, neighbour=neighbour),
                id=f"{workflow.info().workflow_id}/{neighbour.key}",
                static_summary=markdown(f"{neighbour.kind} on {neighbour.target}"),
            )
        except (ChildWorkflowError, asyncio.CancelledError) as error:
            ended = not isinstance(getattr(error, "cause", CancelledError()), CancelledError)
            result = NeighbourResult(cut_short="its examination was ended", cancelled=not ended)
        steps.running.remove(summary)
        (steps.failed if result.cut_short else steps.done).append(summary)
        steps.spent += Spend(steps=result.steps, tool_cost=result.tool_cost)
        self.cancelled = self.cancelled or result.cancelled
        self._examined[neighbour.key] = result
        return result
