"""The embedded order system: customers and orders, in the ledger's file."""

import sqlite3

from firsthand.agents.refund.orders import Customer, Order, Orders
from firsthand.core.errors import InputError
from firsthand.core.times import iso
from firsthand.payments.provider import Payment
from firsthand.payments.providers.ledger import WITH_ORDERS, Ledger


class LedgerOrders(Orders):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def customer(self, id: str) -> Customer | None:
        rows = self._select("SELECT * FROM customers WHERE id = ?", id)
        return Customer(**rows[0]) if rows else None

    def orders(self, customer: str) -> list[Order]:
        query = "SELECT * FROM orders WHERE customer = ? ORDER BY placed DESC, rowid DESC"
        return [Order(**row) for row in self._select(query, customer)]

    def order(self, id: str) -> Order | None:
        rows = self._select("SELECT * FROM orders WHERE id = ?", id)
        return Order(**rows[0]) if rows else None

    def all(self) -> list[Order]:
        return [Order(**row) for row in self._select("SELECT * FROM orders ORDER BY rowid")]

    def add(self, order: Order, name: str = "", payment: Payment | None = None) -> None:
        """With its customer and its payment, if they are new. The same order again is no error."""
        with self._ledger.transaction(WITH_ORDERS) as db:
            fields = dict(order) | {"placed": iso(order.placed)}
            query = (
                "SELECT * FROM orders WHERE id = :id OR (payment, provider) = (:payment, :provider)"
            )
            for row in db.execute(query, fields):
                if row["id"].casefold() != order.id.casefold():
                    raise InputError(f"The payment {order.payment} is the order {row['id']}'s.")
                if any(row[key] != value for key, value in fields.items() if key != "placed"):
                    raise InputError(f"The ledger has another order {row['id']}. Choose a new id.")
            if payment:
                self._ledger.insert(db, payment)
            db.execute(
                "INSERT INTO customers VALUES (?, ?) "
                "ON CONFLICT (id) DO UPDATE SET name = excluded.name WHERE excluded.name != ''",
                [order.customer, name],
            )
            db.execute(
                "INSERT OR IGNORE INTO orders VALUES "
                "(:id, :customer, :item, :payment, :provider, :placed, :no_refund)",
                fields,
            )

    def _select(self, query: str, *values: str) -> list[sqlite3.Row]:
        """A ledger that has never had an order stays in its older format."""
        with self._ledger.transaction() as db:
            has_orders = db.execute("PRAGMA user_version").fetchone()[0] >= WITH_ORDERS
            return db.execute(query, values).fetchall() if has_orders else []
