"""When two alerts need only one diagnosis, and when two diagnoses have found one cause."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from firsthand.actions.request import digest
from firsthand.core.alert import OTHER, Alert
from firsthand.diagnosis.fleet import plain
from firsthand.diagnosis.integration import Integration
from firsthand.diagnosis.planning import Plan, PlanInput, make_plan
from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.report import Diagnosis, Focus, Subject
from firsthand.diagnosis.request import Request
from firsthand.diagnosis.targets import HOST

if TYPE_CHECKING:
    from firsthand.config.settings import Settings


def plan_for(alert: Alert, settings: "Settings", at: datetime) -> Plan:
    return make_plan(PlanInput(key="symptom", alert=alert, at=at, on_call=True), settings)


def symptom_key(plan: Plan, settings: "Settings", has_own_code: bool = False) -> str:
    """Equal for alerts that would be examined in the same way.

    All of an alert's labels count, unless each integration that takes part says what it reads.
    """
    assert plan.alert
    alert, registry = plan.alert, installed()
    request = Request(alert, plan.window, Focus(), settings, plan.target, plan.kind)
    readers = [one.reader for one in registry.all if _takes_part(one, plan)]
    is_known = registry.collectors.keys() >= {*plan.base, *plan.extended} and plan.kind != OTHER
    read: list[object] = [reader(request) for reader in readers if reader]
    if has_own_code or not is_known or not all(readers):
        read = [alert.name, alert.labels, alert.expression]
    steps = plan.model_dump(mode="json", include={"kind", "target", "route", "caveat", "base"})
    ended = plan.window.end and plan.window.end.timestamp() // 60
    return digest(steps, alert.host, ended, read, length=20)


def cause_key(found: Diagnosis) -> str | None:
    """From its target, kind and subject. Its sentence and figures differ from look to look."""
    cause = found.cause
    if not (cause and cause.verified and cause.target and cause.target.id):
        return None
    target, named = cause.target, _named_by(cause.subject)
    if target.type == HOST and not named and cause.kind in installed().kinds:
        return None  # only a symptom, such as a full disk, and a host may have two
    place = plain(cause.target.id) if target.type == HOST else target.id
    return digest(target.type, place, cause.kind, named, length=20)


def _takes_part(integration: Integration, plan: Plan) -> bool:
    collectors: Iterable[str] = (spec.name for spec in integration.collectors)
    return (
        plan.kind in integration.kinds
        or not {*plan.base, *plan.extended}.isdisjoint(collectors)
        or any(plan.kind in (check.kinds or ()) for check in integration.checks)
    )


def _named_by(subject: Subject) -> dict[str, object]:
    """One look may see who writes a file, or what runs a process, and the next may not."""
    fields = subject.model_dump(mode="json")
    for name in ("path", "pid"):
        if name in fields:
            return {name: fields[name]}
    return {name: value for name, value in fields.items() if isinstance(value, str | int)}
