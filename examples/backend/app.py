"""`python3 app.py [MISTAKE]` serves POST /payments. It reads PORT, DATABASE_URL and PAYOUTS_URL."""

import os
import sys

from psycopg_pool import ConnectionPool

from mistakes import MISTAKES
from payments import SCHEMA, Payments
from web import Answer, serve_payments


def open_pool() -> ConnectionPool:
    pool = ConnectionPool(os.environ["DATABASE_URL"], min_size=3, kwargs={"autocommit": True}, open=True)
    with pool.connection() as database:
        database.execute(SCHEMA)
    return pool


def serve(design: type[Payments], pool: ConnectionPool) -> None:
    def create(key: str, amount: float) -> Answer:
        with pool.connection() as database:
            return design(database).create(key, amount)

    serve_payments(create)


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] not in MISTAKES:
        sys.exit(f"the mistakes are: {', '.join(MISTAKES)}")
    serve(MISTAKES[sys.argv[1]] if sys.argv[1:] else Payments, open_pool())
