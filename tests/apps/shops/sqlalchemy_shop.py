"""The shop in SQLAlchemy's ORM with asyncio, as a bare ASGI application."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl

from sqlalchemy import BigInteger, DateTime, ForeignKey, func, select
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Message = dict[str, Any]


class Model(DeclarativeBase):
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)


class Customer(Model):
    __tablename__ = "customers"
    order_count: Mapped[int]


class Order(Model):
    __tablename__ = "orders"
    customer_id: Mapped[int] = mapped_column(ForeignKey("customers.id"))
    token: Mapped[int]
    placed_at: Mapped[datetime] = mapped_column(DateTime(True), server_default=func.now())


class Line(Model):
    __tablename__ = "lines"
    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"))
    token: Mapped[int]


sessions = async_sessionmaker(create_async_engine("postgresql+psycopg://"))


async def shop(kind: str, customer_id: int, token: int) -> int:
    if kind == "ping":
        return 0
    async with sessions.begin() as session:
        customer = await session.get_one(Customer, customer_id)
        if kind == "read":
            latest = select(Order).filter_by(customer_id=customer.id).order_by(Order.id.desc())
            return len(list(await session.scalars(latest.limit(5))))
        order = Order(customer_id=customer.id, token=token)
        session.add(order)
        await session.flush()
        await asyncio.sleep(0.01)
        session.add_all(Line(order_id=order.id, token=token) for _ in range(2))
        await session.flush()
        customer.order_count = Customer.order_count + 1
        return int(order.id)


async def application(
    scope: Message, receive: object, send: Callable[[Message], Awaitable[None]]
) -> None:
    query = dict(parse_qsl(scope["query_string"].decode()))
    try:
        number = await shop(query["kind"], int(query["customer"]), int(query["token"]))
        status, body = 200, f"ok {number}".encode()
    except Exception as error:
        status, body = 500, repr(error).encode()
    headers = [(b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
