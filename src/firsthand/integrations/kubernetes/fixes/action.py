"""What the actions share: the switch, the pin, protection, and a trial before approval."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from firsthand.actions.interface import (
    Action,
    ActionError,
    Facts,
    Failure,
    Observation,
    Operation,
    Receipt,
    RuleDecision,
    Traits,
)
from firsthand.config.settings import Settings
from firsthand.core.redact import redact
from firsthand.integrations.kubernetes import TYPE, configured
from firsthand.integrations.kubernetes.api import Api, connect
from firsthand.integrations.kubernetes.fixes import waiting
from firsthand.integrations.kubernetes.fixes.errors import Objection, classified
from firsthand.integrations.kubernetes.fixes.params import OnObject
from firsthand.integrations.kubernetes.objects import Json, Obj, Ref

P = TypeVar("P", bound=OnObject)

_SWITCHED_OFF = "Set kubernetes.fixes = true to allow this."
_SYSTEM_NAMESPACE = "kube-system"
# The pin makes the server refuse a second send for ever. This only ends the trying.
_RESEND_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Plan:
    """What an action would do to the object as it is now."""

    summary: str  # for the approver
    patch: list[Json] = field(default_factory=list)
    state: object = None  # what `state_of` gives once it is patched
    blocking: list[Obj] = field(default_factory=list)  # pods to evict after the patch
    facts: Facts = field(default_factory=dict)  # for `verify`


class KubernetesAction(Action[P]):
    def __init__(self, settings: Settings) -> None:
        self.cluster = configured(settings)
        self.ops = settings.ops

    @abstractmethod
    def plan(self, api: Api, obj: Obj, params: P) -> Plan:
        """Only reads. Raises Objection."""

    @abstractmethod
    def send(self, writer: Api, obj: Obj, plan: Plan, op: Operation[P], trial: bool) -> None:
        """One request, which the server carries out only if the object is still `obj`."""

    def follow_up(self, api: Api, writer: Api, obj: Obj, plan: Plan) -> None:
        """Runs after the send, and raises nothing."""
        return

    def pin(self, obj: Obj) -> str:
        """What must stay the same from the first look until the send."""
        return obj.uid

    @contextmanager
    def connected(self, fix: bool = False) -> Iterator[Api]:
        if not self.cluster or self.cluster.dump:
            raise ActionError(Failure.REFUSED, _SWITCHED_OFF)
        with classified(), connect(self.cluster, fix) as api:
            yield api

    @cached_property
    def _server(self) -> str:
        with self.connected() as api:
            return api.server

    def target(self, params: P) -> str:
        return f"{TYPE}:{self._server}"

    def traits(self, params: P) -> Traits:
        ref, stall = params.ref, dict(params).get("stall_seconds")
        return Traits(
            dedupe_seconds=_RESEND_SECONDS,
            seconds=waiting.longest(stall) + self.ops.settle_seconds + 60,
            # Under the caps, a namespace or a node counts as one host.
            host=f"Namespace/{ref.namespace}" if ref.namespace else ref.id,
        )

    def describe(self, params: P) -> str:
        return str(params)

    def resource(self, params: P) -> str:
        return f"{TYPE}:{params.object}"

    def observe(self, op: Operation[P]) -> Observation:
        try:
            with self.connected() as api, self.connected(fix=True) as writer:
                self._check_allowed(op.params.ref)
                obj = self._pinned(api, op)
                plan = self.plan(api, obj, op.params)
                # So that nobody is asked to approve what RBAC or admission will refuse.
                self.send(writer, obj, plan, op, trial=True)
        except Objection as objection:
            return Observation(facts={"objection": str(objection)})
        facts = plan.facts | {"summary": redact(plan.summary)}
        return Observation(facts=facts, identity=self.pin(obj))

    def rules(self, op: Operation[P]) -> RuleDecision:
        if objection := op.seen.facts.get("objection"):
            return RuleDecision.deny(objection)
        return RuleDecision.ask(f"{op.seen.facts['summary']} An ops action needs approval.")

    def execute(self, op: Operation[P]) -> Receipt:
        with self.connected() as api, self.connected(fix=True) as writer:
            try:
                self._check_allowed(op.params.ref)
                obj = self._pinned(api, op)
                plan = self.plan(api, obj, op.params)
                with classified(writes=True):
                    self.send(writer, obj, plan, op, trial=False)
            except Objection as objection:
                # Not REFUSED, which on a resend would say that the first send can't land either.
                raise ActionError(Failure.AUTH, str(objection)) from None
            self.follow_up(api, writer, obj, plan)
        return Receipt(ref=op.id)

    def check_unprotected(self, ref: Ref) -> None:
        pattern = (
            (_SYSTEM_NAMESPACE if ref.namespace == _SYSTEM_NAMESPACE else None)
            or self.ops.protection([ref.name], built_in=bool(ref.namespace))
            or self.ops.protection([ref.id, ref.namespace], built_in=False)
        )
        if pattern:
            raise Objection(f"{ref.id} is protected (it matches {pattern}).")

    def _check_allowed(self, ref: Ref) -> None:
        if not self.cluster or not self.cluster.fixes:
            raise Objection(_SWITCHED_OFF)
        self.check_unprotected(ref)

    def _pinned(self, api: Api, op: Operation[P]) -> Obj:
        params, obj = op.params, api.get(op.params.ref)
        asked, again = dict(params).get("generation"), "Look at it again, and make a new request."
        if not obj:
            why = f"There is no {params.object}."
        elif params.uid not in (None, obj.uid):
            why = f"{params.object} has been replaced by another of that name. {again}"
        elif asked not in (None, now := obj.get("metadata.generation")):
            why = f"{params.object} has changed: it is at generation {now}, not {asked}. {again}"
        elif op.seen.identity not in (None, self.pin(obj)):
            why = f"{params.object} has changed since this was asked for. {again}"
        else:
            return obj
        raise ActionError(Failure.REFUSED, why)
