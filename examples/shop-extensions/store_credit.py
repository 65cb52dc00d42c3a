"""A provider that refunds a purchase as store credit, in the shop's SQLite database.

    [credit]
    database = "/var/lib/shop/shop.db"

The shop has two tables: purchases (id, amount, currency) and credits (id, purchase, amount).
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from firsthand.extend import (
    ActionError,
    Failure,
    Payment,
    Provider,
    RefundOrder,
    RefundRecord,
    Setting,
    Traits,
)


class CreditSettings(Setting):
    database: Path


class StoreCredit(Provider):
    settings_type = CreditSettings
    traits = Traits(dedupe_seconds=365 * 86400)  # credits.id is the primary key

    def __init__(self, settings: CreditSettings) -> None:
        self.database = settings.database.absolute()

    def target(self) -> str:
        return f"credit:{self.database}"

    def payment(self, payment: str) -> Payment:
        row = self._query(
            "SELECT *, (SELECT coalesce(sum(amount), 0) FROM credits WHERE purchase = :id) "
            "AS refunded FROM purchases WHERE id = :id",
            id=payment,
        )
        if not row:
            raise ActionError(Failure.REFUSED, f"There is no purchase {payment}.")
        return Payment(**row)

    def find(self, payment: str, id: str) -> RefundRecord | None:
        row = self._query(
            "SELECT credits.id AS ref, purchase AS payment, credits.amount, currency "
            "FROM credits JOIN purchases ON purchases.id = purchase WHERE credits.id = :id",
            id=id,
        )
        return RefundRecord(**row, status="succeeded") if row else None

    def create(self, order: RefundOrder) -> RefundRecord:
        self._query(
            "INSERT OR IGNORE INTO credits VALUES (:id, :purchase, :amount)",
            id=order.id,
            purchase=order.payment.id,
            amount=order.amount,
        )
        record = self.find(order.payment.id, order.id)
        assert record
        return record

    def _query(self, query: str, **values: object) -> sqlite3.Row | None:
        uri = f"{self.database.as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            return db.execute(query, values).fetchone()
