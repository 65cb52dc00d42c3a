"""Stripe's events about refunds. An event is never evidence: it only makes a run ask again."""

import asyncio
from contextlib import suppress
from typing import Any

import structlog
from fastapi import HTTPException
from temporalio.client import Client, WorkflowExecutionDescription

from firsthand.actions.request import run_prefix
from firsthand.activities.actions.messages import ACTION
from firsthand.core.stops import Stop
from firsthand.core.text import one_line
from firsthand.gateway.state import GatewayState, NotReady
from firsthand.parsers.alerts import read_json
from firsthand.payments.providers.stripe import KEY, OPERATION
from firsthand.temporal.records import reports
from firsthand.temporal.store import runs, visibility

_TOLERANCE = 300  # seconds
_LOOKS, _INTERVAL = 20, 0.25

log = structlog.get_logger()


def read_event(body: bytes, signature: str, secret: str) -> Any:
    import stripe

    # Connected accounts' events come from an endpoint of their own, with another secret.
    for one in filter(None, map(str.strip, secret.split(","))):
        with suppress(stripe.SignatureVerificationError, ValueError, TypeError):
            stripe.WebhookSignature.verify_header(body.decode(), signature, one, _TOLERANCE)
            break
    else:
        raise HTTPException(401, "The signature is old, or not by STRIPE_WEBHOOK_SECRET.")
    return read_json(body, "Send an event of Stripe's.")


async def take(gateway: GatewayState, event: Any) -> dict[str, str | None]:
    try:
        refund = event["data"]["object"]
        key, operation = (str(refund["metadata"][name]) for name in (KEY, OPERATION))
    except (LookupError, TypeError):
        return {"run": None, "outcome": "ignored"}  # no refund of ours
    client, status = gateway.client, one_line(str(refund.get("status")), 40)
    # A bank can send the money back, after which the refund needs the customer's action again.
    undone = status in ("failed", "canceled", "requires_action")
    name = await _run_of(client, key, operation)
    run = await _wait_until_idle(client, name, undone) if name else None
    if not run:
        if undone:
            gateway.metrics.failed_refunds.inc()
            values = {"refund": one_line(str(refund.get("id"))), "key": one_line(key)}
            message = "Stripe says that a refund failed whose run is no longer kept"
            log.error(message, **values, status=status)
        return {"run": None, "outcome": "no run"}
    outcome, run_memo = "settled", await runs.run_memo_of(run)
    if reports.is_running(run):
        await client.get_workflow_handle(run.id).signal("recheck", rpc_timeout=runs.PATIENCE)
        outcome = "recheck"
    elif run_memo.effect != "none" and (status != "succeeded" or run_memo.unsettled):
        await reports.reopen(client, run)
        outcome = "reopened"
        if undone and run_memo.status is Stop.SUCCEEDED:
            gateway.metrics.failed_refunds.inc()
            message = "Stripe says that a refund failed after it had succeeded"
            log.error(message, run=run.id, status=status)
    if outcome != "settled":
        await gateway.connection.serve_queue(run.task_queue)
    return {"run": run.id, "outcome": outcome}


async def _run_of(client: Client, key: str, operation: str) -> str | None:
    """One key may refund several payments."""
    query = f"WorkflowType = '{ACTION}' AND WorkflowId STARTS_WITH '{run_prefix('refund', key)}'"
    async for run in visibility.list_runs(client, query):
        with runs.unless_gone():
            resolved = await runs.request_of(client, run.id, run.run_id)
            if resolved.operation == operation and not (
                resolved.refusal or resolved.request.dry_run
            ):
                return run.id
    return None


async def _wait_until_idle(
    client: Client, name: str, wait: bool
) -> WorkflowExecutionDescription | None:
    """A run at work may be about to end on a read from before the failure."""
    for _ in range(_LOOKS):
        run = await runs.describe(client, name)
        if not (run and wait and reports.is_running(run)):
            return run
        run_memo = await runs.run_memo_of(run)
        if run_memo.paused and not run_memo.ended:
            return run
        await asyncio.sleep(_INTERVAL)
    raise NotReady(f"{name} is at work, or waits for a worker")
