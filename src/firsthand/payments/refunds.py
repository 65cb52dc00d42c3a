"""The refund action: its rules and its verifier, over any provider."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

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
from firsthand.actions.request import Name
from firsthand.core.value import Setting
from firsthand.payments import money
from firsthand.payments.connect import Shares
from firsthand.payments.provider import Payment, Provider, RefundOrder, RefundRecord

PaymentId = Annotated[str, Field(pattern=r"^\w[\w.:@*|#/+=-]{0,199}$")]
AccountId = Annotated[str, Field(pattern=r"^acct_\w{1,100}$")]
Email = Annotated[str, Field(pattern=r"^[^\s@]+@[^\s@]+$", max_length=254)]

_TRANSFER: dict[bool | None, str] = {
    True: "reversing its transfer",
    False: "leaving its transfer with the seller",
}
_FEE: dict[bool | None, str] = {
    True: "with its application fee",
    False: "keeping its application fee",
}


def _optional() -> Any:
    """Left out while unset, since request ids are digests of the parameters."""
    return Field(default=None, exclude_if=lambda value: value is None)


def _currency(code: str) -> str:
    money.decimals(code.strip())
    return code.strip().upper()


def _major_units(value: object) -> object:
    return money.read_number(value, 4) if isinstance(value, str) else value


Currency = Annotated[str, AfterValidator(_currency)]
_Threshold = Annotated[Decimal, BeforeValidator(_major_units), Field(ge=0)]


class Refund(Params):
    """The parameters of a refund, for `run_action`.

    Args:
        payment: The provider's id for the payment.
        amount: In ISO 4217 minor units, such as cents.
        currency: It must be the payment's.
        provider: By default, the worker's `refunds.provider`.
        connected_account: The seller's account, for a direct charge.
        reverse_transfer: Take the money back from the seller. By default, as the settings say.
        refund_application_fee: Give the platform's fee back too. By default, likewise.
        instructions_email: Where the provider asks the customer for bank details.

    Example:
        Refund(payment="ch_1", amount=1250, currency="USD", provider="stripe")
    """

    action: ClassVar[str] = "refund"

    payment: PaymentId
    amount: int = Field(gt=0, le=money.MAX_AMOUNT, strict=True)
    currency: str = Field(pattern=r"^[A-Za-z]{3}$")
    provider: str | None = None
    connected_account: AccountId | None = _optional()
    reverse_transfer: bool | None = _optional()
    refund_application_fee: bool | None = _optional()
    instructions_email: Email | None = _optional()

    @field_validator("currency")
    @classmethod
    def _upper(cls, code: str) -> str:
        return code.upper()


class RefundSettings(Setting):
    provider: str = "ledger"
    ledger: str | None = None
    requesters: tuple[Name, ...] = ()  # anyone, if none is listed
    approval_above: _Threshold = Decimal(1000)
    thresholds: dict[Currency, _Threshold] = {}
    reverse_transfer: bool | None = None
    refund_application_fee: bool | None = None
    allow_live: bool | None = None  # by default, anywhere but on the embedded server


class StripeSettings(Setting):
    """Not in the provider's file, since it is a field of `Settings`, whose order is fixed."""

    account: str | None = Field(default=None, pattern=r"^[\w.-]{1,60}$")
    connected_account: AccountId | None = None
    allow_live: bool | None = None  # by default, as refunds.allow_live
    key_hours: float = Field(default=23, ge=0, le=24)
    timeout_seconds: float = Field(default=20, gt=0, le=300)


class RefundAction(Action[Refund]):
    params = Refund

    def __init__(self, settings: RefundSettings, providers: Mapping[str, Provider]) -> None:
        self._settings = settings
        self._providers = providers

    def _provider(self, params: Refund) -> Provider:
        name = params.provider or self._settings.provider
        if name not in self._providers:
            known = ", ".join(self._providers)
            message = f"There is no provider {name!r}. Choose from: {known}."
            raise ActionError(Failure.BAD_PARAMETER, message)
        provider, account = self._providers[name], params.connected_account
        return provider.for_connected_account(account) if account else provider

    def target(self, params: Refund) -> str:
        return self._provider(params).target()

    def traits(self, params: Refund) -> Traits:
        return self._provider(params).traits

    def canonical(self, params: Refund) -> Refund:
        payment = self._provider(params).canonical(params.payment)
        provider = params.provider or self._settings.provider
        return params.model_copy(update={"payment": payment, "provider": provider})

    def describe(self, params: Refund) -> str:
        amount = money.show(params.amount, params.currency)
        provider = params.provider or self._settings.provider
        where = ", ".join(filter(None, [provider, params.connected_account]))
        more = [
            _TRANSFER.get(params.reverse_transfer),
            _FEE.get(params.refund_application_fee),
            params.instructions_email and f"with instructions to {params.instructions_email}",
        ]
        return ", ".join([f"Refund {amount} of {params.payment} ({where})", *filter(None, more)])

    def resource(self, params: Refund) -> str:
        return f"payment:{params.payment}"

    def observe(self, op: Operation[Refund]) -> Observation:
        payment = self._provider(op.params).payment(op.params.payment)
        unknown = set() if payment.is_refunded_known else {"refunded"}
        facts = payment.model_dump(mode="json", exclude=unknown)
        # Kept with the facts, so that a change of the settings can't alter a repeated send.
        facts |= _shares(op.params, self._settings).to_send(payment)
        return Observation(facts=facts, version=payment.version)

    def rules(self, op: Operation[Refund]) -> RuleDecision:
        return rule(op.params, op.requester, Payment(**op.seen.facts), self._settings)

    def lookup(self, op: Operation[Refund]) -> Receipt | None:
        found = self._provider(op.params).find(op.params.payment, op.id)
        return _receipt(found, op.params) if found else None

    def execute(self, op: Operation[Refund]) -> Receipt:
        order = RefundOrder(
            id=op.id,
            key=op.key,
            payment=Payment(**op.seen.facts),
            amount=op.params.amount,
            deadline=op.deadline,
            instructions_email=op.params.instructions_email,
            **{name: op.seen.facts.get(name, False) for name in Shares._fields},
        )
        return _receipt(self._provider(op.params).create(order), op.params)

    def verify(self, op: Operation[Refund], receipt: Receipt) -> Check:
        found = self._provider(op.params).read(op.params.payment, op.id, receipt.ref)
        if not found:
            return Check.unknown(f"The provider gave the refund {receipt.ref}, but can't find it.")
        read = {"version": found.version, "request_id": found.request_id}
        sent = op.params.model_copy(
            update={"reverse_transfer": op.seen.facts.get("reverse_transfer")}
        )
        return judge(sent, receipt.ref, found).model_copy(update=read)


def _receipt(found: RefundRecord, params: Refund) -> Receipt:
    same = (found.amount, found.currency) == (params.amount, params.currency)
    differs = f"the refund {found.ref} of {money.show(found.amount, found.currency)}"
    return Receipt(
        ref=found.ref,
        request_id=found.request_id,
        version=found.version,
        differs=None if same else differs,
    )


def _shares(refund: Refund, settings: RefundSettings) -> Shares:
    def stated(name: str) -> bool | None:
        chosen: bool | None = getattr(refund, name)
        return getattr(settings, name) if chosen is None else chosen

    return Shares(*map(stated, Shares._fields))


def rule(
    refund: Refund, requester: str, payment: Payment, settings: RefundSettings
) -> RuleDecision:
    def show(amount: int) -> str:
        return money.show(amount, payment.currency)

    if settings.requesters and requester.casefold() not in map(str.casefold, settings.requesters):
        return RuleDecision.deny(f"{requester} may not ask for refunds (see refunds.requesters).")
    if payment.state != "paid":
        return RuleDecision.deny(f"{payment.id} can't be refunded: it is {payment.state}.")
    if payment.disputed:
        return RuleDecision.deny(f"{payment.id} is disputed. Answer the dispute instead.")
    if refund.currency != payment.currency:
        return RuleDecision.deny(
            f"{payment.id} was paid in {payment.currency}, not {refund.currency}."
        )
    remaining = max(0, payment.amount - payment.refunded)
    if refund.amount > remaining:
        return RuleDecision.deny(
            f"{show(refund.amount)} is more than the {show(remaining)} that remains: "
            f"{show(payment.amount)} was paid, and {show(payment.refunded)} is refunded or pending."
        )
    if refund.amount % payment.multiple_of:
        return RuleDecision.deny(
            f"The provider takes only multiples of {show(payment.multiple_of)}."
        )
    if refund.reverse_transfer and not payment.destination:
        return RuleDecision.deny(
            f"{payment.id} has no transfer of its own that a refund could reverse."
        )
    shared = _shares(refund, settings).rule(payment)
    if shared.decision == "deny":
        return shared
    asks = [shared.reason] if shared.decision == "ask" else []
    if not payment.is_refunded_known:
        asks.append(f"The provider doesn't say how much of {payment.id} is refunded already.")
    major = settings.thresholds.get(payment.currency, settings.approval_above)
    threshold = int(major.scaleb(money.decimals(payment.currency)))
    total = payment.refunded + refund.amount
    if total > threshold:
        asks.append(f"It brings this payment's refunds to {show(total)}, above {show(threshold)}.")
    return RuleDecision.ask(" ".join(asks)) if asks else RuleDecision.allow()


def judge(refund: Refund, ref: str, found: RefundRecord) -> Check:
    facts = found.model_dump(include={"ref", "payment", "amount", "currency", "status"})
    facts |= {"transfer_reversed": found.transfer_reversed} if refund.reverse_transfer else {}
    what = f"{found.ref}, {money.show(found.amount, found.currency)} of {found.payment}"
    detail = f" ({found.detail})" if found.detail else ""
    if not found.ref or found.ref != ref:
        return Check.unknown(f"Asked for the refund {ref}, the provider answered {what}.", **facts)
    if found.status == "failed":
        reason = f"The provider reports that the refund {what}, failed{detail}."
        return Check.failed(f"{reason} Another try needs a new key.", "none", **facts)
    if found.status == "pending":
        return Check.pending(f"The refund {what}, is pending{detail}.", **facts)
    if found.status != "succeeded":
        return Check.unknown(f"The refund {what}, is in no known state{detail}.", **facts)
    asked = (refund.payment, refund.amount, refund.currency)
    if (found.payment, found.amount, found.currency) != asked:
        reason = f"The provider made the refund {what}, which is not what was asked."
        return Check.failed(reason, "applied", **facts)
    if refund.reverse_transfer and found.transfer_reversed is False:
        reason = f"The provider made the refund {what}, but did not reverse the seller's transfer."
        return Check.failed(reason, "applied", **facts)
    return Check.passed(f"A fresh read shows the refund {what}, as succeeded.", **facts)
