"""What the refund agent asks of an order system."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pydantic import AwareDatetime

from firsthand.core.value import Value


class Customer(Value):
    id: str
    name: str = ""


class Order(Value):
    id: str
    customer: str
    item: str  # what the customer would call it
    payment: str  # its own, shared with no other order
    provider: str | None = None  # by default, refunds.provider
    placed: AwareDatetime
    no_refund: str | None = None  # why the shop won't refund it, such as "a final sale"


class Orders(ABC):
    """Methods only read. They may block, and raise `ActionError`."""

    @abstractmethod
    def customer(self, id: str) -> Customer | None: ...

    @abstractmethod
    def orders(self, customer: str) -> Sequence[Order]:
        """Newest first."""

    @abstractmethod
    def order(self, id: str) -> Order | None: ...
