"""Celery on Redis with late acknowledgement. Run as a script it is the API; `celery -A` runs the worker."""

import os
import uuid

import psycopg
from celery import Celery

from app import open_pool, serve
from mistakes import NewProviderKey
from payments import Payment, Payments
from web import ProviderError

celery = Celery(broker=os.environ["REDIS_URL"])
celery.conf.update(task_acks_late=True, task_ignore_result=True, broker_connection_retry_on_startup=True)


@celery.task(name="pay", autoretry_for=(psycopg.Error, ProviderError), default_retry_delay=0, max_retries=9)
def pay(payment_id: str) -> None:
    design = Payments if os.environ["PROVIDER_KEY"] == "stable-key" else NewProviderKey
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as database:
        query = "SELECT amount FROM payments WHERE id = %s AND status = 'pending'"
        for (amount,) in database.execute(query, [payment_id]).fetchall():
            design(database).finish(Payment(uuid.UUID(payment_id), amount, "pending"))


class Queued(Payments):
    """A replay of a pending payment queues it again, in case the first request died too soon."""

    def finish(self, payment: Payment) -> None:
        pay.delay(str(payment.id))


if __name__ == "__main__":
    serve(Queued, open_pool())
