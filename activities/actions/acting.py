"""The activities that call an action's own methods."""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from firsthand.actions.interface import (
    Action,
    ActionError,
    Check,
    Failure,
    Operation,
    Receipt,
    Ruling,
    Traits,
)
from firsthand.actions.report import Sent
from firsthand.actions.request import Order
from firsthand.activities import notify
from firsthand.activities.actions import audit, gate, runs, telling
from firsthand.activities.actions.catalogue import Catalogue, NotHere, Unreached, call, problem
from firsthand.activities.actions.messages import (
    Confirmation,
    Delivery,
    Look,
    RecordInput,
    SentStep,
    Step,
    Terms,
    Turn,
)
from firsthand.activities.threads import with_heartbeats
from firsthand.config import Settings
from firsthand.core.errors import InputError
from firsthand.core.redact import redact
from firsthand.core.text import one_line

Said = TypeVar("Said", Ruling, Check)

_LOCAL_SECONDS = 30
_MAX_FACTS = 32768  # bytes; each memo and report holds a copy
_NOTICES = {
    "reminder": "An action still waits for approval",
    "escalation": "An action's effect is still unknown; a person must look",
}


class ActionActivities:
    def __init__(self, settings: Settings, catalogue: Catalogue, sink: audit.AuditSink) -> None:
        self._settings = settings
        self._catalogue = catalogue
        self._sink = sink

    @activity.defn(name="firsthand.action.look")
    async def look(self, step: Step) -> Look:
        """Look up the key, observe, and apply the rules."""
        runs.stop_if_reset(step)
        return await with_heartbeats(self._look(step))

    @activity.defn(name="firsthand.action.execute")
    async def execute(self, step: SentStep) -> Delivery:
        runs.stop_if_reset(step)
        return await with_heartbeats(self._execute(step))

    @activity.defn(name="firsthand.action.confirm")
    async def confirm(self, step: SentStep) -> Confirmation:
        """Look up the key unless there is a receipt, and verify by a fresh read."""
        runs.stop_if_reset(step)
        return await with_heartbeats(self._confirm(step))

    @activity.defn(name="firsthand.action.record")
    async def record(self, step: RecordInput) -> Turn:
        runs.stop_if_reset(step)
        try:
            await with_heartbeats(self._record(step))
        except Exception as error:
            raise ApplicationError(problem(error).message) from None
        return Turn()

    async def _look(self, step: Step) -> Look:
        client, order = activity.client(), step.order
        look = Look(run_id=activity.info().workflow_run_id or "", terms=await self._terms(order))
        if order.refusal:
            return look.model_copy(update={"ruling": Ruling.deny(order.refusal)})
        try:
            if not step.run_id and (
                earlier := await runs.inheritance(client, order, look.run_id, look.terms)
            ):
                return look.model_copy(update={"earlier": earlier})
        except runs.KeyInUse as other:
            return look.model_copy(update={"receipt": Receipt(ref="", differs=str(other))})
        paused = await gate.paused(client)

        def ask() -> Look:
            action, op = self._operation(order)
            if receipt := action.lookup(op):
                return Look.model_validate(dict(look) | {"receipt": receipt})
            seen = action.observe(op)
            if len(seen.model_dump_json()) > _MAX_FACTS:
                raise ActionError(Failure.BAD_PARAMETER, "What `observe` gave is over 32 KiB.")
            ruling = Ruling.deny(paused) if paused else action.rules(replace(op, seen=seen))
            if order.request.ask and ruling.decision != "deny":
                ruling = Ruling.ask(f"{ruling.reason} {order.request.ask}".strip())
            return Look.model_validate(dict(look) | {"seen": seen, "ruling": _tidy(ruling)})

        try:
            return await call(ask, look.terms.traits.seconds)
        except Exception as error:
            return look.model_copy(update={"problem": problem(error)})

    async def _execute(self, step: SentStep) -> Delivery:
        try:
            action, op = await call(lambda: self._operation(step.order, step.sent), _LOCAL_SECONDS)
            await self._pass_gate(op, step.sent.traits)
        except Exception as error:  # nothing has been sent
            found = problem(error)
            held_back = {"failure": Failure.TRANSIENT, "ours": True}
            return Delivery(
                problem=found if found.failure.is_final else found.model_copy(update=held_back)
            )

        def send() -> Delivery:
            _check_time(op)
            return Delivery(receipt=action.execute(op))

        try:
            return await call(send, step.sent.traits.seconds)
        except Exception as error:
            return Delivery(problem=problem(error))

    async def _pass_gate(self, op: Operation[Any], traits: Traits) -> None:
        """Its refusals are classed as auth, since they say nothing about an earlier send."""
        _check_time(op)
        try:
            await call(self._sink.check, _LOCAL_SECONDS)
        except Exception as error:
            reason = f"Nothing is done without an audit record ({error}). Check actions.audit."
            raise ActionError(Failure.AUTH, reason) from None
        client = activity.client()
        closed = await gate.paused(client)
        if not closed and traits.host:
            closed = await gate.over_cap(client, self._settings.ops, traits.host, op.id)
        if closed:
            raise ActionError(Failure.AUTH, closed)

    async def _confirm(self, step: SentStep) -> Confirmation:
        terms = await self._terms(step.order)
        found: dict[str, Any] = {"at": datetime.now(UTC), "receipt": step.sent.receipt}

        def ask() -> None:
            action, op = self._operation(step.order, step.sent)
            found["receipt"] = found["receipt"] or Delivery(receipt=action.lookup(op)).receipt
            if found["receipt"]:
                check = action.verify(op, found["receipt"])
                small = len(check.model_dump_json()) <= _MAX_FACTS
                found["check"] = _tidy(check if small else check.model_copy(update={"facts": {}}))

        try:
            await call(ask, terms.traits.seconds)
        except Exception as error:
            found["problem"] = problem(error)
        return Confirmation(terms=terms, **found)

    async def _record(self, step: RecordInput) -> None:
        report = step.report
        if step.occasion in _NOTICES:
            structlog.get_logger().warning(_NOTICES[step.occasion], run=report.run)
        if step.occasion != "reminder":
            await self._keep(step)
        if announcement := telling.announcement(step):
            await notify.announce(self._settings, announcement)

    async def _keep(self, step: RecordInput) -> None:
        report = step.report
        name = f"{report.run_id}/{step.number}"
        record = audit.record_of(
            report, step.occasion, name, payment=step.order.asked.get("payment")
        )
        await call(lambda: self._sink.append(record), _LOCAL_SECONDS)
        if step.occasion == "stop" and report.attestation and report.effect == "none":
            await call(lambda: self._abandon(step.order), _LOCAL_SECONDS)

    def _abandon(self, order: Order) -> None:
        # A person may settle a run whose target no worker has, or reaches, any longer.
        with suppress(NotHere, Unreached):
            action, op = self._operation(order)
            action.abandon(op)

    def _operation(
        self, order: Order, sent: Sent | None = None
    ) -> tuple[Action[Any], Operation[Any]]:
        request = order.request
        try:
            action, params, _ = self._catalogue.answer_for(request)
        except InputError as error:  # it was valid when it was submitted, so the config differs
            raise NotHere(str(error)) from None
        op = Operation(order.operation, request.key, request.id, params, request.requester)
        if sent:
            op = replace(op, seen=sent.seen, deadline=sent.deadline.timestamp())
        return action, op

    async def _terms(self, order: Order) -> Terms:
        def traits() -> Traits:
            action, params = self._catalogue.read(order.request)
            return action.traits(params)

        try:
            found = await call(traits, _LOCAL_SECONDS)
        except (InputError, ActionError):  # the call that follows says why
            found = Traits()
        return Terms(
            policy=self._settings.approval.of(order.request.action),
            traits=found,
            **self._settings.actions.model_dump(exclude={"audit", "task_queue"}),
        )


def _tidy(said: Said) -> Said:
    return said.model_copy(update={"reason": one_line(redact(said.reason), 1000)})


def _check_time(op: Operation[Any]) -> None:
    if time.time() > op.deadline:
        raise NotHere(
            "The time for sending had passed when a worker got to it. If that recurs, compare "
            "the worker's clock with Temporal's."
        )
