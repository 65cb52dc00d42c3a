"""What a payment provider must answer. Amounts are ISO 4217 minor units, currencies upper case."""

from abc import ABC, abstractmethod
from typing import Literal

from firsthand.actions.interface import Traits
from firsthand.core.value import Value


class Payment(Value):
    id: str
    amount: int  # what was captured
    currency: str
    state: str = "paid"  # any other word, such as "uncaptured", can't be refunded
    refunded: int = 0  # pending refunds included
    disputed: bool = False  # a dispute is open, or has taken the money back
    version: str | None = None
    aliases: tuple[str, ...] = ()
    request_id: str | None = None


class RefundOrder(Value):
    """The same for every send of a key, but for `deadline`."""

    id: str  # the idempotency key: 32 letters and digits, unique across payments
    key: str
    payment: Payment  # as the rules saw it, with its total and its version
    amount: int
    deadline: float


class RefundRecord(Value):
    ref: str
    payment: str
    amount: int
    currency: str
    # "unknown" is for any state that the provider leaves to a person.
    status: Literal["succeeded", "pending", "failed", "unknown"]
    detail: str = ""
    version: str | None = None
    request_id: str | None = None


class Provider(ABC):
    """Methods raise `ActionError`, and may block."""

    traits = Traits()

    @abstractmethod
    def target(self) -> str:
        """A name for the account. It asks no server."""

    def canonical(self, payment: str) -> str:
        return payment

    @abstractmethod
    def payment(self, payment: str) -> Payment: ...

    @abstractmethod
    def find(self, payment: str, id: str) -> RefundRecord | None:
        """A fresh read of the refund that was made with this idempotency key."""

    @abstractmethod
    def create(self, order: RefundOrder) -> RefundRecord: ...

    def read(self, payment: str, id: str, ref: str) -> RefundRecord | None:
        """A fresh read for the verifier."""
        return self.find(payment, id)
