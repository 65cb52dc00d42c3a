"""What a collector or a hypothesis of your own is written with. See docs/extending.md."""

from firsthand.activities.collectors import Request
from firsthand.activities.host import Host, Unavailable
from firsthand.diagnosis.capture import Frame, Seen
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.report import Subject

__all__ = ["Case", "Frame", "Host", "Request", "Seen", "Subject", "Unavailable"]
