"""Runs each hour, on a schedule that `serve` sets."""

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from firsthand.activities.diagnosis.pruning import Pruned, PruneInput, prune
from firsthand.workflows.calls import call
from firsthand.workflows.steps import StepFailed


@workflow.defn(name="firsthand.prune")
class PruneWorkflow:
    @workflow.run
    async def run(self, wanted: PruneInput) -> Pruned:
        try:
            return await call(prune, wanted, "delete old raw evidence", seconds=3000)
        except StepFailed as failure:
            raise ApplicationError(str(failure)) from None
