"""What a payment provider must answer. Amounts are ISO 4217 minor units, currencies upper case."""

from abc import ABC, abstractmethod
from typing import Literal

from firsthand.actions.interface import ActionError, Failure, Traits
from firsthand.core.value import Value


class Payment(Value):
    id: str
    amount: int  # what was captured
    currency: str
    state: str = "paid"  # any other word, such as "uncaptured", can't be refunded
    refunded: int = 0  # pending refunds included. If it is left out, it is taken as unknown
    disputed: bool = False  # a dispute is open, or has taken the money back
    version: str | None = None
    aliases: tuple[str, ...] = ()
    request_id: str | None = None
    multiple_of: int = 1  # what the provider needs a refund's amount to be
    destination: str | None = None  # the seller that a transfer of its own passed it on to
    transfer_group: str | None = None  # if separate transfers may have passed it on
    application_fee: bool = False  # we, as the platform, took a fee from it

    @property
    def is_refunded_known(self) -> bool:
        return "refunded" in self.model_fields_set


class RefundOrder(Value):
    """The same for every send of a key, but for `deadline`."""

    id: str  # the idempotency key: 32 letters and digits, unique across payments
    key: str
    payment: Payment  # as the rules saw it, with its total and its version
    amount: int
    deadline: float
    reverse_transfer: bool = False
    refund_application_fee: bool = False
    instructions_email: str | None = None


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
    transfer_reversed: bool | None = None  # none if the provider doesn't say


class Provider(ABC):
    """Methods raise `ActionError`, and may block."""

    traits = Traits()

    @abstractmethod
    def target(self) -> str:
        """A name for the account. It asks no server."""

    def for_connected_account(self, account: str) -> "Provider":
        """The same provider, acting as a platform for one of its sellers."""
        raise ActionError(Failure.BAD_PARAMETER, "This provider has no connected accounts.")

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
