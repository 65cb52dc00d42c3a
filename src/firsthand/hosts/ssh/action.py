"""An ops action that is carried out by Firsthand on the host that it names."""

from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from firsthand.actions.interface import (
    Action,
    ActionError,
    Check,
    Failure,
    Observation,
    Operation,
    Receipt,
    RuleDecision,
    Traits,
    Unreached,
)
from firsthand.config.settings import Settings
from firsthand.diagnosis.fleet import over_ssh, plain
from firsthand.hosts.action import H, HostAction
from firsthand.hosts.machine import hostname
from firsthand.hosts.ssh.link import Link, Links, Unreachable

_STRICTNESS = ("allow", "ask", "deny")


def links_for(settings: Settings) -> Links:
    return Links(settings.ssh, (*settings.ssh.firsthand, "remote", "--trust"))


def is_remote(host: str | None, settings: Settings) -> bool:
    """A machine never logs in to itself under its own name."""
    return over_ssh(host, settings.fleet) and plain(host or "") != plain(hostname())


class LocalOrSshAction(Action[H]):
    """`local` on this machine, and the same action over SSH on a host of the fleet."""

    def __init__(self, local: HostAction[H], links: Links) -> None:
        self.params = local.params
        self._local, self._links = local, links

    def target(self, params: H) -> str:
        return str(self._call("target", params))

    def traits(self, params: H) -> Traits:
        host = {"host": plain(params.host or "")} if self._is_remote(params) else {}
        return self._local.traits(params).model_copy(update=host)

    def canonical(self, params: H) -> H:
        found = self.params.model_validate(self._call("canonical", params))
        # What a host calls itself may be no way to reach it.
        host = {"host": plain(params.host or "")} if self._is_remote(params) else {}
        return found.model_copy(update=host)

    def describe(self, params: H) -> str:
        return self._local.describe(params)

    def resource(self, params: H) -> str:
        return self._local.resource(params)

    def observe(self, op: Operation[H]) -> Observation:
        return Observation.model_validate(self._call("observe", op))

    def rules(self, op: Operation[H]) -> RuleDecision:
        """The host may have a config of its own, and then both must agree."""
        rulings = [self._local.rules(op), RuleDecision.model_validate(self._call("rules", op))]
        return max(rulings, key=lambda ruling: _STRICTNESS.index(ruling.decision))

    def lookup(self, op: Operation[H]) -> Receipt | None:
        found = self._call("lookup", op)
        return Receipt.model_validate(found) if found else None

    def execute(self, op: Operation[H]) -> Receipt:
        return Receipt.model_validate(self._call("execute", op))

    def verify(self, op: Operation[H], receipt: Receipt) -> Check:
        return Check.model_validate(self._call("verify", op, receipt))

    def abandon(self, op: Operation[H]) -> None:
        self._call("abandon", op)

    def _is_remote(self, params: H) -> bool:
        return is_remote(params.host, self._local.settings)

    def _call(self, method: str, given: H | Operation[H], *more: Receipt) -> Any:
        params = given.params if isinstance(given, Operation) else given
        if not self._is_remote(params):
            return getattr(self._local, method)(given, *more)
        try:
            link = self._links.to(params.host or "")
        except Unreachable as error:
            raise Unreached(Failure.TRANSIENT, f"{error}.") from None
        settings = self._local.settings.model_dump(
            mode="json", include={"ops", "runbooks"}, exclude_defaults=True
        )
        arguments = to_jsonable_python([_for_host(given, link), *more])
        try:
            answer = link.call("act", settings, self.params.action, method, arguments)
        except Unreachable as error:
            sent = method == "execute"
            raise Unreached(Failure.TIMEOUT if sent else Failure.TRANSIENT, f"{error}.") from None
        if "error" in answer:
            raise ActionError(Failure.UNREADABLE, answer["error"])
        if "failure" in (said := answer["value"]):
            raise ActionError(Failure(said["failure"]), said["message"])
        return said["result"]


def _for_host(given: H | Operation[H], link: Link) -> H | Operation[H]:
    if not isinstance(given, Operation):
        return given.model_copy(update={"host": None})
    params = given.params.model_copy(update={"host": link.about["hostname"]})
    # The host holds the deadline against its own clock.
    return replace(given, params=params, deadline=given.deadline + link.skew)
