"""Payments that are made once, whatever fails: commit the row, then pay under a key derived from it."""

import uuid
from dataclasses import dataclass

from psycopg import Connection
from psycopg.rows import class_row

from web import Answer, call_provider

SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (id uuid PRIMARY KEY, amount float8 NOT NULL, status text NOT NULL);
CREATE TABLE IF NOT EXISTS payment_keys (key text PRIMARY KEY, payment_id uuid NOT NULL);
CREATE TABLE IF NOT EXISTS locks (key text PRIMARY KEY);
"""


@dataclass
class Payment:
    id: uuid.UUID
    amount: float
    status: str


class Payments:
    """Handles one request, on a connection in autocommit mode."""

    def __init__(self, database: Connection) -> None:
        self.database = database

    def create(self, key: str, amount: float) -> Answer:
        payment = self.find(key) or self.store(key, amount)
        if payment.amount != amount:
            return 422, {"error": "this key was used for another payment"}
        # A replay gets here too, and so finishes what a crash left undone.
        if payment.status == "pending":
            self.finish(payment)
        return 201, {"id": str(payment.id), "amount": payment.amount, "status": payment.status}

    def find(self, key: str) -> Payment | None:
        query = "SELECT id, amount, status FROM payments JOIN payment_keys ON id = payment_id WHERE key = %s"
        return self.database.cursor(row_factory=class_row(Payment)).execute(query, [key]).fetchone()

    def store(self, key: str, amount: float) -> Payment:
        """The key and the payment are committed together. The primary key decides a race."""
        payment = Payment(uuid.uuid4(), amount, "pending")
        with self.database.transaction():
            if self.claim(key, payment):
                self.insert(payment)
                return payment
        winner = self.find(key)
        assert winner, "a claim fails only when another has been committed"
        return winner

    def claim(self, key: str, payment: Payment) -> bool:
        query = "INSERT INTO payment_keys VALUES (%s, %s) ON CONFLICT DO NOTHING"
        return self.database.execute(query, [key, payment.id]).rowcount == 1

    def insert(self, payment: Payment) -> None:
        self.database.execute("INSERT INTO payments VALUES (%s, %s, 'pending')", [payment.id, payment.amount])

    def finish(self, payment: Payment) -> None:
        """It is safe to run this any number of times, since the provider pays once for each key."""
        body = {"reference": str(payment.id), "amount": payment.amount}
        call_provider("POST", "/payouts", body, self.provider_key(payment))
        self.database.execute("UPDATE payments SET status = 'paid' WHERE id = %s", [payment.id])
        payment.status = "paid"

    def provider_key(self, payment: Payment) -> str | None:
        return str(payment.id)
