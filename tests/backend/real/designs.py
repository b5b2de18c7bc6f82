"""`python designs.py NAME` serves a design that the example does not have. Most are sound."""

import contextlib
import hashlib
import os
import sys
import threading
import time
import uuid

import psycopg
from psycopg.rows import class_row, dict_row
from psycopg_pool import ConnectionPool

import web
from app import open_pool, serve
from payments import Payment, Payments
from web import Answer, ProviderError, Request, call_provider

IN_PROGRESS = 409, {"error": "this key's first request is in progress"}


class LeftToWorker(Payments):
    """Neither the first request nor a replay pays."""

    def finish(self, payment: Payment) -> None:
        pass


class LeftToSweep(Payments):
    """The first request pays, and a replay does not."""

    def create(self, key: str, amount: float) -> Answer:
        if self.find(key):
            return LeftToWorker(self.database).create(key, amount)
        return super().create(key, amount)


class SessionLock(Payments):
    """The lock ends with its connection. The provider has no keys, and is asked before it is told to pay."""

    def create(self, key: str, amount: float) -> Answer:
        if self.database.execute("SELECT pg_try_advisory_lock(hashtext(%s))", [key]).fetchone() != (True,):
            return IN_PROGRESS
        try:
            return super().create(key, amount)
        finally:
            self.database.execute("SELECT pg_advisory_unlock_all()")

    def finish(self, payment: Payment) -> None:
        if not call_provider("GET", f"/payouts?reference={payment.id}", {})["payouts"]:
            call_provider("POST", "/payouts", {"reference": str(payment.id), "amount": payment.amount})
        self.database.execute("UPDATE payments SET status = 'paid' WHERE id = %s", [payment.id])


class CallsAgain(Payments):
    """After a failed call it calls again at once, under the same key."""

    def finish(self, payment: Payment) -> None:
        try:
            super().finish(payment)
        except ProviderError:
            super().finish(payment)


class ExitsWhenCut(Payments):
    def create(self, key: str, amount: float) -> Answer:
        try:
            return super().create(key, amount)
        except psycopg.OperationalError:
            os._exit(1)


class Unnamed(LeftToSweep):
    """The provider's calls hold neither the key nor the id."""

    def finish(self, payment: Payment) -> None:
        reference = hashlib.sha256(payment.id.bytes).hexdigest()
        call_provider("POST", "/payouts", {"reference": reference}, self.provider_key(payment))
        self.database.execute("UPDATE payments SET status = 'paid' WHERE id = %s", [payment.id])

    def provider_key(self, payment: Payment) -> str:
        return hashlib.sha256(b"key" + payment.id.bytes).hexdigest()


class UnnamedNewKey(Unnamed):
    """Faulty: the sweep pays again."""

    def provider_key(self, payment: Payment) -> str:
        return str(uuid.uuid4())


class AlwaysTwice(Payments):
    """Faulty with no fault at all, though each of its two keys is stable."""

    def finish(self, payment: Payment) -> None:
        body = {"reference": str(payment.id), "amount": payment.amount}
        call_provider("POST", "/payouts", body, f"again-{payment.id}")
        super().finish(payment)


def serve_with_list(design: type[Payments], pool: ConnectionPool) -> None:
    def handle(request: Request) -> Answer:
        with pool.connection() as database:
            if request.method == "POST":
                return design(database).create(request.key or "", request.body["amount"])
            rows = database.cursor(row_factory=dict_row).execute("SELECT id::text, amount FROM payments")
            return 200, {"items": rows.fetchall()}

    web.serve(int(os.environ["PORT"]), handle)


def leased() -> type[Payments]:
    """A lease in Redis, on one connection that all requests and a heartbeat share."""
    import redis

    leases = redis.Redis.from_url(os.environ["REDIS_URL"], single_connection_client=True)

    def beat() -> None:
        while True:
            with contextlib.suppress(redis.RedisError):
                leases.set("heartbeat", time.time())
            time.sleep(0.03)

    class Leased(Payments):
        def create(self, key: str, amount: float) -> Answer:
            if not leases.set(f"lease:{key}", 1, nx=True, px=1000):
                return IN_PROGRESS
            answer = super().create(key, amount)
            leases.delete(f"lease:{key}")
            return answer

    threading.Thread(target=beat, daemon=True).start()
    return Leased


def pay_pending(design: type[Payments], pool: ConnectionPool, pause: float) -> None:
    query = "SELECT id, amount, status FROM payments WHERE status = 'pending' FOR UPDATE SKIP LOCKED"
    while True:
        time.sleep(pause)
        with contextlib.suppress(psycopg.Error, ProviderError), pool.connection() as db, db.transaction():
            for payment in db.cursor(row_factory=class_row(Payment)).execute(query).fetchall():
                design(db).finish(payment)


def main(name: str) -> None:
    pool = open_pool()
    designs = {
        "worker": LeftToWorker,
        "sweep": LeftToSweep,
        "unnamed-sweep": Unnamed,
        "unnamed-sweep-new-key": UnnamedNewKey,
        "session-lock": SessionLock,
        "calls-again": CallsAgain,
        "exits-when-cut": ExitsWhenCut,
        "always-twice": AlwaysTwice,
    }
    design = leased() if name == "lease" else designs[name]
    if name == "worker":
        threading.Thread(target=pay_pending, args=[Payments, pool, 0.05], daemon=True).start()
    if "sweep" in name:
        threading.Thread(target=pay_pending, args=[design, pool, 1.5], daemon=True).start()
    (serve_with_list if name == "exits-when-cut" else serve)(design, pool)


if __name__ == "__main__":
    main(sys.argv[1])
