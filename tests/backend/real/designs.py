"""`python designs.py NAME` serves a sound design other than the example's own."""

import contextlib
import os
import sys
import threading
import time

import psycopg
from psycopg.rows import class_row
from psycopg_pool import ConnectionPool

from app import open_pool, serve
from payments import Payment, Payments
from web import Answer, ProviderError, call_provider

IN_PROGRESS = 409, {"error": "this key's first request is in progress"}


class LeftToWorker(Payments):
    """Neither the first request nor a replay pays."""

    def finish(self, payment: Payment) -> None:
        pass


class LeftToSweep(Payments):
    """The first request pays, and a replay does not."""

    def create(self, key: str, amount: float) -> Answer:
        design = LeftToWorker if self.find(key) else Payments
        return design(self.database).create(key, amount)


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


def pay_pending(pool: ConnectionPool, pause: float) -> None:
    query = "SELECT id, amount, status FROM payments WHERE status = 'pending' FOR UPDATE SKIP LOCKED"
    while True:
        time.sleep(pause)
        with contextlib.suppress(psycopg.Error, ProviderError), pool.connection() as db, db.transaction():
            for payment in db.cursor(row_factory=class_row(Payment)).execute(query).fetchall():
                Payments(db).finish(payment)


def main(name: str) -> None:
    pool = open_pool()
    if pause := {"worker": 0.05, "sweep": 1.5}.get(name):
        threading.Thread(target=pay_pending, args=[pool, pause], daemon=True).start()
    designs = {
        "worker": LeftToWorker,
        "sweep": LeftToSweep,
        "session-lock": SessionLock,
        "calls-again": CallsAgain,
        "exits-when-cut": ExitsWhenCut,
    }
    serve(leased() if name == "lease" else designs[name], pool)


if __name__ == "__main__":
    main(sys.argv[1])
