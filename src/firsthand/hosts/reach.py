"""Whether a walk may go on to a machine."""

from typing import TYPE_CHECKING

from firsthand.diagnosis.fleet import route_to
from firsthand.hosts.machine import is_this_machine

if TYPE_CHECKING:
    from firsthand.config.settings import Settings


def may_read(host: str, settings: "Settings") -> bool:
    """It is this one, or in the fleet."""
    return is_this_machine(host, settings.host_aliases) or bool(route_to(host, settings.fleet))
