import asyncio
import re
import time
import uuid

import pytest
import stripe as sdk
from aiohttp import web

from firsthand import Refund, Settings
from firsthand.extend import ActionError, Failure, Payment, Provider, RefundRecord, Traits
from firsthand.payments.providers.ledger import Ledger
from support.office import DONE, REFUSED, Office, ending, refund, until
from support.stripe_server import KEY


@pytest.fixture
async def localstripe(monkeypatch):
    from localstripe import resources, server

    # Its own start-up binds every interface, and keeps its state in one shared file.
    monkeypatch.setattr(resources.Store, "dump_to_disk", lambda _: None)
    runner = web.AppRunner(server.app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    await runner.cleanup()


async def test_the_plain_path_against_localstripe(office, localstripe, monkeypatch):
    def pay():
        api = sdk.StripeClient(KEY, base_addresses={"api": localstripe}).v1
        card = {"number": "4242" * 4, "exp_month": 1, "exp_year": 2040, "cvc": "123"}
        method = api.payment_methods.create({"type": "card", "card": card}).id
        money = {"amount": 10000, "currency": "usd"}
        intent = api.payment_intents.create(money | {"payment_method": method, "confirm": True})
        return api, [api.charges.create(money | {"source": method}).id, intent.id]

    api, payments = await asyncio.to_thread(pay)
    monkeypatch.setenv("STRIPE_API_BASE", localstripe)
    await office.open()
    for payment in payments:
        reports = [await office.run(refund(payment, 8000), key) for key in "aab"]
        assert list(map(ending, reports)) == [DONE, DONE, REFUSED]
        made = await asyncio.to_thread(api.refunds.list, {"charge": reports[0].params["payment"]})
        assert [(one.id, one.amount) for one in made.data] == [(reports[0].provider_ref, 8000)]


class FlakyLedger(Ledger):
    def __init__(self, *faults):
        super().__init__(Settings())
        self.faults, self.orders = list(faults), []
        self.add(Payment(id="p", amount=10000, currency="CNY"))

    def create(self, order):
        self.orders.append(order)
        if self.faults:
            self.faults.pop(0)(self, order)
        return super().create(order)


async def test_the_ledger_refuses_a_stale_version_and_the_rules_run_again(office):
    def someone_else_refunds(ledger, order):
        Ledger.create(ledger, order.model_copy(update={"id": "other", "amount": 1000}))

    ledger = FlakyLedger(someone_else_refunds)
    await office.open({"providers": {"ledger": ledger}})
    report = await office.run(Refund(payment="p", amount=3000, currency="cny"))
    assert ending(report) == DONE and ledger.payment("p").refunded == 4000
    versions = (report.observed.version, report.committed_version, report.verification.version)
    assert versions == ("2", "3", "3") and "changed after it was read" in report.tried[0]


async def test_a_send_that_is_lost_can_never_land_past_its_deadline(office):
    def lost(*_):
        raise ActionError(Failure.TIMEOUT, "lost")

    ledger = FlakyLedger(lost)
    await office.open({"providers": {"ledger": ledger}}, actions={"send_seconds": 5})
    run = await office.start(Refund(payment="p", amount=3000, currency="CNY"))
    await until(lambda: ledger.orders)
    await office.handle(run).cancel()
    assert ending(await office.result(run)) == ("CANCELLED", "none")
    with pytest.raises(ActionError, match="after its deadline"):
        ledger.create(ledger.orders[0])
    assert ledger.payment("p").refunded == 0


class Wallet(Provider):
    """Holds its caller to the rules that WeChat Pay and Alipay publish."""

    traits = Traits(dedupe_seconds=86400 * 365, poll_seconds=1)

    def __init__(self):
        self.name, self.refunds, self.sent_at = uuid.uuid4().hex, {}, 0

    def target(self):
        return self.name

    def payment(self, payment):
        refunded = sum(amount for paid, amount in self.refunds.values() if paid == payment)
        return Payment(id=payment, amount=10000, currency="CNY", refunded=refunded)

    def create(self, order):
        assert re.fullmatch(r"[A-Za-z0-9_|*@-]{1,64}", order.id)
        assert (order.payment.amount, order.payment.currency) == (10000, "CNY")
        self.refunds.setdefault(order.id, (order.payment.id, order.amount))
        self.sent_at = time.time()
        raise ActionError(Failure.TIMEOUT, "SYSTEM_ERROR")

    def find(self, payment, id):
        if id not in self.refunds:
            return None
        assert time.time() - self.sent_at >= 1, "it asked too soon"
        payment, amount = self.refunds[id]
        return RefundRecord(
            ref=f"5000{id}", payment=payment, amount=amount, currency="CNY", status="succeeded"
        )


async def test_a_provider_that_is_asked_by_short_merchant_wide_keys_fits(office):
    wallet = Wallet()
    await office.open({"providers": {"wallet": wallet}}, refunds={"provider": "wallet"})
    for payment in ("4200001", "4200002"):
        asked = Refund(payment=payment, amount=3000, currency="CNY")
        report = await office.run(asked, "退款:order/" + "9" * 150)
        assert ending(report) == DONE and report.tried == ("time-out: SYSTEM_ERROR",)
    assert len(wallet.refunds) == 2


async def test_a_provider_that_leaves_out_what_is_refunded_needs_approval(office):
    wallet = Wallet()
    wallet.payment = lambda payment: Payment(id=payment, amount=10000, currency="CNY")
    await office.open({"providers": {"wallet": wallet}}, refunds={"provider": "wallet"})
    asked = Refund(payment="p", amount=9000, currency="CNY")
    report = await office.run(asked, dry_run=True)
    assert report.status == "NEEDS_APPROVAL" and "doesn't say how much" in report.reason
    assert "refunded" not in report.observed.facts
    assert ending(await office.run(asked.model_copy(update={"amount": 10001}), "all")) == REFUSED
    assert ending(await office.approved(asked)) == DONE


@pytest.mark.parametrize(
    ("embedded", "allowed", "ends"),
    [(True, None, REFUSED), (True, True, DONE), (False, None, DONE), (False, False, REFUSED)],
)
async def test_any_provider_can_say_that_it_is_live(address, namespace, embedded, allowed, ends):
    wallet = Wallet()
    wallet.traits = wallet.traits.model_copy(update={"live": True})
    async with Office(address, namespace="default" if embedded else namespace) as office:
        settings = {"provider": "wallet"} | ({} if allowed is None else {"allow_live": allowed})
        await office.open({"providers": {"wallet": wallet}}, refunds=settings)
        report = await office.run(Refund(payment="p", amount=3000, currency="CNY"))
    assert ending(report) == ends and bool(wallet.refunds) == (ends == DONE)
    assert ends == DONE or "refunds.allow_live" in report.reason
