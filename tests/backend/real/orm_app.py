"""SQLAlchemy with a pool that pings, and ids that are too short to be known in traffic."""

import os
import sys
import uuid

from sqlalchemy import create_engine, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from web import Answer, call_provider, serve_payments


class Base(DeclarativeBase):
    pass


class Transfer(Base):
    __tablename__ = "transfers"
    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)
    amount: Mapped[float]
    status: Mapped[str] = mapped_column(default="pending")


engine = create_engine(os.environ["DATABASE_URL"].replace("://", "+psycopg://"), pool_pre_ping=True)
has_stable_key = sys.argv[1] == "stable-key"


def create(key: str, amount: float) -> Answer:
    with Session(engine, expire_on_commit=False) as session:
        try:
            session.add(transfer := Transfer(key=key, amount=amount))
            session.commit()
        except IntegrityError:
            session.rollback()
            transfer = session.scalars(select(Transfer).filter_by(key=key)).one()
        if transfer.status == "pending":
            provider_key = f"transfer-{transfer.id}" if has_stable_key else str(uuid.uuid4())
            call_provider("POST", "/payouts", {"reference": transfer.id, "amount": amount}, provider_key)
            transfer.status = "paid"
            session.commit()
        return 201, {"id": transfer.id, "amount": transfer.amount, "status": transfer.status}


Base.metadata.create_all(engine)
serve_payments(create)
