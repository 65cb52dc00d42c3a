"""What your own collector, hypothesis, action, channel, provider or audit sink is written with.

See docs/reference/python-api.md.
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
    RuleDecision,
    Traits,
)
from firsthand.audit import AuditSink
from firsthand.channels import Channel, DeliveryError
from firsthand.config.environment import secret
from firsthand.core.measurement import Measurement
from firsthand.core.value import Setting
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.report import Subject
from firsthand.hosts.host import Host, Unavailable
from firsthand.integrations.linux.collectors import Request
from firsthand.oncall.notices import Notice
from firsthand.payments.provider import Payment, Provider, RefundOrder, RefundRecord

# The first release's names.
Ruling = RuleDecision
Seen = CollectorResult

__all__ = [
    "Action",
    "ActionError",
    "AuditSink",
    "Case",
    "Channel",
    "Check",
    "CollectorResult",
    "DeliveryError",
    "Failure",
    "Frame",
    "Host",
    "Measurement",
    "Notice",
    "Observation",
    "Operation",
    "Params",
    "Payment",
    "Provider",
    "Receipt",
    "RefundOrder",
    "RefundRecord",
    "Request",
    "RuleDecision",
    "Ruling",
    "Seen",
    "Setting",
    "Subject",
    "Traits",
    "Unavailable",
    "secret",
]
