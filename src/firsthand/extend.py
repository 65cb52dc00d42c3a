"""What your own collector, hypothesis, action, provider or audit sink is written with.

See docs/extending.md.
"""

from firsthand.actions.interface import (
    Action,
    ActionError,
    Check,
    Failure,
    Observation,
    Operation,
    Params,
    Receipt,
    Ruling,
    Traits,
)
from firsthand.actions.payments import Payment, Provider, RefundOrder, RefundRecord
from firsthand.activities.actions.audit import AuditSink
from firsthand.activities.collectors import Request
from firsthand.activities.host import Host, Unavailable
from firsthand.diagnosis.capture import Frame, Seen
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.report import Subject

__all__ = [
    "Action", "ActionError", "AuditSink", "Case", "Check", "Failure", "Frame", "Host",
    "Observation", "Operation", "Params", "Payment", "Provider", "Receipt", "RefundOrder",
    "RefundRecord", "Request", "Ruling", "Seen", "Subject", "Traits", "Unavailable",
]  # fmt: skip
