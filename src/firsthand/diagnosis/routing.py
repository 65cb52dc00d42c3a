"""Which target and symptom an alert is about. The integrations claim alerts; this picks one."""

import re
from typing import TYPE_CHECKING

from firsthand.core.alert import OTHER, OVERVIEW, Alert
from firsthand.diagnosis import unclaimed
from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.report import Caveat, Routing
from firsthand.diagnosis.request import RouteRequest
from firsthand.diagnosis.targets import HOST, Target
from firsthand.parsers.promql import read_expression

if TYPE_CHECKING:
    from firsthand.config.settings import Settings


def route_alert(alert: Alert, settings: "Settings", target: Target | None = None) -> Routing:
    """What the user has said outranks the expression, which outranks the alert's words."""
    if caveat := unclaimed.failed_query(alert):
        return Routing(kind=OTHER, host=alert.host, caveat=caveat)
    request = RouteRequest(alert, settings, _metrics(alert), _stated_kind(alert, settings), target)
    answers = [found for one in installed().all for ask in one.routers if (found := ask(request))]
    claims = sorted((found for found in answers if found.target), key=_weakness)
    if target or request.kind not in (None, OTHER):
        return _as_stated(request, claims)
    found = claims[0] if claims else unclaimed.routing(request, answers)
    return found.model_copy(update={"kind": OTHER, "caveat": None}) if request.kind else found


def _weakness(claim: Routing) -> tuple[bool, bool, bool]:
    return not claim.sure, claim.kind in (None, OTHER), claim.caveat is not None


def caveat_for(routing: Routing, kind: str, by_model: bool) -> Caveat | None:
    """Why the checks of `kind` may not measure what the alert does."""
    if by_model:
        return unclaimed.guessed_by_model(kind, about_a_host=routing.target is not None)
    # Another kind is that of a recording, which may have been made under a [[kinds]] rule.
    return routing.caveat if routing.kind in (kind, OTHER) else None


def _metrics(alert: Alert) -> tuple[str, ...]:
    if expression := read_expression(alert.expression):
        return expression.metrics
    return tuple(filter(None, [alert.label("__name__")]))


def _stated_kind(alert: Alert, settings: "Settings") -> str | None:
    for rule in settings.kinds:
        if rule.matches(alert):
            return rule.kind
    label = re.sub(r"[ -]", "_", alert.labels.get("kind", "").strip().lower())
    return label if label in (*installed().kinds, OTHER, OVERVIEW) else None


def _as_stated(request: RouteRequest, claims: list[Routing]) -> Routing:
    given, kind = request.target, request.kind
    of_kind = installed().kinds.get(kind or "")
    target_type = given.type if given else of_kind or HOST
    fitting = (found for found in claims if found.target and found.target.type == target_type)
    found = next(fitting, Routing(host=request.alert.host))
    target = given or found.target or Target(type=target_type)
    if kind and of_kind in (None, target_type):
        found = found.model_copy(update={"kind": kind, "caveat": None})
    host = target.id if target.type == HOST else found.host
    return found.model_copy(update={"target": target, "host": host, "kind": found.kind or OTHER})
