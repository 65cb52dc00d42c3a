"""The control: a refund as Temporal's tutorials would have it, with the SDK's default keys."""

import asyncio
import os
import time
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from chaos.callers import QUEUE, Callers, Started
from chaos.effects import Claim, Job


@activity.defn
async def refund(params: dict[str, Any]) -> str:
    import stripe

    base = {"api": os.environ["STRIPE_API_BASE"]}
    api = stripe.StripeClient(os.environ["STRIPE_API_KEY"], base_addresses=base).v1
    try:
        return (await asyncio.to_thread(api.refunds.create, params)).id
    except stripe.InvalidRequestError as error:
        raise ApplicationError(str(error), non_retryable=True) from None


@workflow.defn
class PlainRefund:
    @workflow.run
    async def run(self, params: dict[str, Any]) -> str:
        return await workflow.execute_activity(
            refund, params, start_to_close_timeout=timedelta(seconds=10)
        )


class PlainCallers(Callers):
    """Duplicates share a workflow id, so only retries and faults can repeat a refund."""

    send, meddling = "refund", Callers.meddling | {"terminate the lock": 0}

    async def run_of(self, job: Job) -> str:
        return job.key

    async def submit(self, job: Job, params: dict[str, Any], started: Started) -> None:
        charge, metadata = params["payment"].replace("pi_", "ch_"), {"firsthand_key": job.key}
        given = {"charge": charge, "amount": params["amount"], "metadata": metadata}
        try:
            await self.execute("PlainRefund", given, job.key, str)
            job.claims.append(Claim("SUCCEEDED", "applied", time.time()))
        except WorkflowFailureError:
            job.claims.append(Claim("FAILED", "none", time.time()))

    def read_audit(self, records: list[dict[str, Any]], jobs: list[Job]) -> list[str]:
        return []


async def main() -> None:
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    await Worker(
        client,
        task_queue=QUEUE,
        workflows=[PlainRefund],
        activities=[refund],
        workflow_runner=UnsandboxedWorkflowRunner(),
    ).run()


if __name__ == "__main__":
    asyncio.run(main())
