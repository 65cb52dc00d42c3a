"""What `firsthand remote` does on a host: whole collectors, and ops actions."""

import signal
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from firsthand.actions.interface import (
    Action,
    ActionError,
    Failure,
    Observation,
    Operation,
    Receipt,
)
from firsthand.activities.actions.registry import problem
from firsthand.config.settings import Settings
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.registry import installed
from firsthand.hosts.action import HostAction
from firsthand.hosts.collecting import CollectInput, collectors_for, request_for
from firsthand.hosts.host import Host, Unavailable
from firsthand.hosts.ssh import wire

_OF_PARAMS = ("target", "canonical")
_OF_OPERATIONS = ("observe", "rules", "lookup", "execute", "verify", "abandon")


class Remote:
    """With `trust`, the caller's config decides what may be done; otherwise only this host's."""

    def __init__(self, settings: Settings, act: bool, trust: bool) -> None:
        self._settings, self._act, self._trust = settings, act or trust, trust
        self._host = Host()
        self._patience: float = 2 * 3600  # for a call that hangs, as on a dead mount

    def serve(self) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        calls: dict[str, Callable[..., Any]] = {"collect": self.collect, "act": self.act}
        working = wire.serve("firsthand", calls)
        self._host.stop()
        for thread in working:  # a lost connection never cuts an action short
            thread.join(self._patience)

    def collect(self, given: dict[str, Any]) -> Any:
        wanted, known = CollectInput.model_validate(given), collectors_for(self._settings)
        spec = known.get(wanted.collector)
        if not spec or not spec.on_host:
            raise Unavailable("the host's own config has no such collector")
        result = spec.function(self._host, request_for(spec, wanted, self._settings))
        return Capture.of(wanted.name, result, installed().secrets).model_dump()

    def act(self, theirs: dict[str, Any], name: str, method: str, arguments: list[Any]) -> Any:
        try:
            settings = Settings(**theirs) if self._trust else self._settings
            result = self._call(self._find(installed().actions(settings), name), method, *arguments)
        except Exception as error:
            return problem(error).model_dump(mode="json")
        return {"result": to_jsonable_python(result)}

    def _find(self, actions: Iterable[Action[Any]], name: str) -> HostAction[Any]:
        if not self._act:
            message = "This key may only read the host. Add --act to its forced command."
            raise ActionError(Failure.AUTH, message)
        for action in actions:
            if isinstance(action, HostAction) and action.params.action == name:
                return action
        raise ActionError(Failure.REFUSED, f"The host's own config has no action {name!r}.")

    def _call(self, action: HostAction[Any], method: str, given: Any, *receipt: Any) -> Any:
        if method in _OF_PARAMS:
            return getattr(action, method)(action.params.model_validate(given))
        if method not in _OF_OPERATIONS or not str(given["id"]).isalnum():  # it names a file
            raise ActionError(Failure.BAD_PARAMETER, "The host does not know that call.")
        params, seen = action.params.model_validate(given["params"]), Observation(**given["seen"])
        op = Operation(**given | {"params": params, "seen": seen})
        if method == "execute":
            self._patience = max(self._patience, action.traits(params).seconds)
            if not self._trust:
                self._check_afresh(action, op)
        return getattr(action, method)(op, *map(Receipt.model_validate, receipt))

    @staticmethod
    def _check_afresh(action: HostAction[Any], op: Operation[Any]) -> None:
        """The caller's word for what it saw is not enough."""
        ruling = action.rules(replace(op, seen=action.observe(op)))
        if ruling.decision == "deny" and not action.lookup(op):
            raise ActionError(Failure.AUTH, ruling.reason)
