from collections.abc import Callable
from dataclasses import dataclass

from firsthand.activities.host import Host
from firsthand.config import Settings
from firsthand.core.alert import Alert
from firsthand.diagnosis.capture import Seen
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.report import Focus


@dataclass(frozen=True)
class Request:
    alert: Alert
    window: Window
    focus: Focus  # empty for the base collectors
    settings: Settings


Collector = Callable[[Host, Request], Seen]
