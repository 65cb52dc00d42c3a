"""What an integration's functions are given."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from firsthand.core.alert import OTHER, Alert
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.targets import Caller, Target

if TYPE_CHECKING:
    from firsthand.config.settings import Settings


@dataclass(frozen=True)
class Request:
    """What a collector is asked for.

    Attributes:
        alert: The alert. For a neighbour, its labels and host are the neighbour's.
        window: The time that the alert is about.
        focus: The processes and the file system that the first round pointed to.
        settings: The config; `settings.table(name, type)` reads an integration's own table.
        target: What is being examined. None for an alert that no integration claims.
        kind: The symptom that is looked for.
        args: The probe's arguments, as an instance of the collector's `args` class.
        caller: For a neighbour, what was seen at the target that depends on it.
        again: It is the look after an action, so only what happens from now on counts.
    """

    alert: Alert
    window: Window
    focus: Focus
    settings: "Settings"
    target: Target | None = None
    kind: str = OTHER
    args: Any = None
    caller: Caller | None = None
    again: bool = False


@dataclass(frozen=True)
class RouteRequest:
    """What an integration decides by whether an alert is its own.

    Attributes:
        alert: The alert.
        settings: The config.
        metrics: The metrics that its expression measures, without those that only filter or
            label the result. Empty if the expression is not known.
        kind: The kind that the user gave it, by a label or a [[kinds]] rule.
        target: The target that the user gave it.
    """

    alert: Alert
    settings: "Settings"
    metrics: tuple[str, ...] = ()
    kind: str | None = None
    target: Target | None = None
