"""The classic mistakes. Each changes one thing in `Payments`, and passes a plain replay."""

import uuid
from typing import ClassVar

import psycopg

from payments import Payment, Payments
from web import Answer, ProviderError


class PayInTransaction(Payments):
    """A crash rolls the row back, but not the payout."""

    def create(self, key: str, amount: float) -> Answer:
        with self.database.transaction():
            return super().create(key, amount)


class NewProviderKey(Payments):
    def provider_key(self, payment: Payment) -> str | None:
        return str(uuid.uuid4())


class NoProviderKey(Payments):
    def provider_key(self, payment: Payment) -> str | None:
        return None


class ReleaseKeyOnError(Payments):
    """A timeout or a 500 does not mean that the provider has not paid."""

    def finish(self, payment: Payment) -> None:
        try:
            super().finish(payment)
        except ProviderError:
            self.database.execute("DELETE FROM payment_keys WHERE payment_id = %s", [payment.id])
            raise


class KeyStoredLast(Payments):
    def store(self, key: str, amount: float) -> Payment:
        payment = Payment(uuid.uuid4(), amount, "pending")
        self.insert(payment)
        self.finish(payment)
        self.claim(key, payment)
        return payment


class KeyInMemory(Payments):
    known: ClassVar[dict[str, Payment]] = {}

    def find(self, key: str) -> Payment | None:
        return self.known.get(key)

    def claim(self, key: str, payment: Payment) -> bool:
        return self.known.setdefault(key, payment) is payment


class EndlessLock(Payments):
    """`finally` does not run when the process is killed."""

    def create(self, key: str, amount: float) -> Answer:
        if self.database.execute("INSERT INTO locks VALUES (%s) ON CONFLICT DO NOTHING", [key]).rowcount == 0:
            return 409, {"error": "this key's first request is in progress"}
        try:
            return super().create(key, amount)
        finally:
            self.database.execute("DELETE FROM locks WHERE key = %s", [key])


class IgnoreLookupErrors(Payments):
    """It would rather pay than refuse, when it cannot tell whether the key is known."""

    def create(self, key: str, amount: float) -> Answer:
        try:
            self.find(key)
        except psycopg.OperationalError:
            with psycopg.connect(self.database.info.dsn, password=self.database.info.password) as database:
                return Payments(database).create(str(uuid.uuid4()), amount)
        return super().create(key, amount)


class NeverFinish(Payments):
    """A replay reports the stored payment as accepted, and nothing pays it."""

    def create(self, key: str, amount: float) -> Answer:
        if payment := self.find(key):
            return 201, {"id": str(payment.id), "amount": payment.amount, "status": payment.status}
        return super().create(key, amount)


class CheckThenInsert(Payments):
    """It trusts the look-up that came before."""

    def claim(self, key: str, payment: Payment) -> bool:
        super().claim(key, payment)
        return True


MISTAKES: dict[str, type[Payments]] = {
    "pay-in-transaction": PayInTransaction,
    "new-provider-key": NewProviderKey,
    "no-provider-key": NoProviderKey,
    "release-key-on-error": ReleaseKeyOnError,
    "key-stored-last": KeyStoredLast,
    "key-in-memory": KeyInMemory,
    "endless-lock": EndlessLock,
    "ignore-lookup-errors": IgnoreLookupErrors,
    "never-finish": NeverFinish,
    "check-then-insert": CheckThenInsert,
}
