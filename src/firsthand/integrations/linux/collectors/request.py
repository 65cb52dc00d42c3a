from collections.abc import Callable
from dataclasses import dataclass

from firsthand.config.settings import Settings
from firsthand.core.alert import Alert
from firsthand.diagnosis.capture import CollectorResult
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.report import Focus
from firsthand.hosts.host import Host


@dataclass(frozen=True)
class Request:
    alert: Alert
    window: Window
    focus: Focus  # empty for the base collectors
    settings: Settings


Collector = Callable[[Host, Request], CollectorResult]
