"""Who bears the refund of a payment that a platform shares with a seller."""

from typing import NamedTuple

from firsthand.actions.interface import RuleDecision
from firsthand.payments.provider import Payment


class Shares(NamedTuple):
    """What the request or the settings say. None is for what neither states."""

    reverse_transfer: bool | None
    refund_application_fee: bool | None

    def to_send(self, payment: Payment) -> dict[str, bool]:
        """A provider refuses a choice that doesn't apply to the payment."""
        applies = (payment.destination, payment.application_fee)
        choices = zip(self._fields, self, applies, strict=True)
        return {name: True for name, chosen, applied in choices if chosen and applied}

    def rule(self, payment: Payment) -> RuleDecision:
        platform_pays = "If this is approved, the platform pays and the seller keeps the money."
        if payment.destination:
            if self.refund_application_fee and payment.application_fee:
                return self._fee_with_transfer(payment)
            if self.reverse_transfer is None:
                return RuleDecision.ask(
                    f"{payment.id} was passed on to {payment.destination}, and neither the request "
                    f"nor refunds.reverse_transfer says who bears a refund. {platform_pays}"
                )
        elif payment.transfer_group and self.reverse_transfer is not False:
            return RuleDecision.ask(
                f"{payment.id} is in the transfer group {payment.transfer_group}, whose transfers "
                f"no refund reverses. {platform_pays}"
            )
        elif payment.application_fee and self.refund_application_fee is None:
            return RuleDecision.ask(
                f"The platform took a fee from {payment.id}, and neither the request nor "
                "refunds.refund_application_fee says whether it goes back. If this is approved, "
                "the seller pays and the platform keeps the fee."
            )
        return RuleDecision.allow()

    def _fee_with_transfer(self, payment: Payment) -> RuleDecision:
        if self.reverse_transfer:
            return RuleDecision.allow()
        return RuleDecision.deny(
            f"The application fee of {payment.id} can be refunded only if its transfer is "
            "reversed. Choose reverse_transfer too, or not refund_application_fee."
        )
