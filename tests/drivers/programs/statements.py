"""statements.py DRIVER PORT   See ../driver.h for what these programs read and print."""
import os
import select
import signal
import sys
import threading
from typing import Callable

Run = Callable[[str], list]
PORT = sys.argv[2]
CONNINFO = f"host=127.0.0.1 port={PORT} user=postgres dbname=postgres"


def rows_of(cursor) -> list:
    return cursor.fetchall() if cursor.description else []


def cancel_on_request(cancel: Callable[[], None]) -> None:
    """SIGUSR1 makes another thread cancel. Only the main thread takes Ctrl-C."""

    def serve() -> None:
        while signal.sigwait({signal.SIGUSR1}):
            cancel()

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGINT})
    threading.Thread(target=serve, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def open_psycopg2() -> Run:
    import psycopg2

    connection = psycopg2.connect(CONNINFO)
    cancel_on_request(connection.cancel)

    def run(sql: str) -> list:
        with connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return rows_of(cursor)

    return run


def open_psycopg2_epoll() -> Run:
    """An event loop that registers the socket once, for the life of the connection."""
    import psycopg2.extras

    connection = psycopg2.connect(CONNINFO, async_=True)
    psycopg2.extras.wait_select(connection)
    loop = select.epoll()
    loop.register(connection.fileno(), select.EPOLLIN)

    def run(sql: str) -> list:
        cursor = connection.cursor()
        cursor.execute(sql)
        while (state := connection.poll()) != psycopg2.extensions.POLL_OK:
            if state == psycopg2.extensions.POLL_READ:
                loop.poll()
        return rows_of(cursor)

    return run


def open_psycopg(implementation: str = "python") -> Run:
    os.environ["PSYCOPG_IMPL"] = implementation
    import psycopg

    connection = psycopg.connect(CONNINFO, autocommit=True, prepare_threshold=0)
    connection.add_notice_handler(lambda notice: print(notice.message_primary))
    # From psycopg 3.2 on there is cancel_safe, which uses libpq's newer cancel functions.
    cancel_on_request(getattr(connection, "cancel_safe", connection.cancel))
    return lambda sql: rows_of(connection.execute(sql))


def open_psycopg_asyncio(implementation: str = "python") -> Run:
    os.environ["PSYCOPG_IMPL"] = implementation
    import asyncio

    import psycopg

    loop = asyncio.new_event_loop()
    connection = loop.run_until_complete(psycopg.AsyncConnection.connect(CONNINFO))

    async def run(sql: str) -> list:
        async with connection.transaction():
            cursor = await connection.execute(sql)
            return await cursor.fetchall() if cursor.description else []

    return lambda sql: loop.run_until_complete(run(sql))


def open_django() -> Run:
    from django.conf import settings

    database = dict(HOST="127.0.0.1", PORT=PORT, USER="postgres", NAME="postgres")
    settings.configure(
        USE_TZ=True, DATABASES={"default": dict(database, ENGINE="django.db.backends.postgresql")}
    )
    from django.db import connection

    def run(sql: str) -> list:
        with connection.cursor() as cursor:
            cursor.execute(sql)
            return rows_of(cursor)

    return run


def open_sqlalchemy() -> Run:
    import sqlalchemy

    engine = sqlalchemy.create_engine(f"postgresql+psycopg2://postgres@127.0.0.1:{PORT}/postgres")

    def run(sql: str) -> list:
        with engine.begin() as connection:
            result = connection.execute(sqlalchemy.text(sql))
            return result.fetchall() if result.returns_rows else []

    return run


DRIVERS = {
    "psycopg2": open_psycopg2,
    "psycopg2_epoll": open_psycopg2_epoll,
    "psycopg": open_psycopg,
    "psycopg_asyncio": open_psycopg_asyncio,
    "psycopg_c": lambda: open_psycopg("c"),
    "psycopg_c_asyncio": lambda: open_psycopg_asyncio("c"),
    "django": open_django,
    "sqlalchemy": open_sqlalchemy,
}

run_statement = DRIVERS[sys.argv[1]]()
for line in sys.stdin:
    try:
        print(*(row[0] for row in run_statement(line)), "ok", sep="\n", flush=True)
    except Exception as error:
        print(repr(error), file=sys.stderr)
        print("error", flush=True)
