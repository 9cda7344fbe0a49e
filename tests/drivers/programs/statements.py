"""statements.py DRIVER PORT   See ../driver.h for what these programs read and print."""
import asyncio
import os
import sys
from typing import Callable

Run = Callable[[str], list]
PORT = sys.argv[2]
CONNINFO = f"host=127.0.0.1 port={PORT} user=postgres dbname=postgres"


def rows_of(cursor) -> list:
    return cursor.fetchall() if cursor.description else []


def open_psycopg2() -> Run:
    import psycopg2

    connection = psycopg2.connect(CONNINFO)

    def run(sql: str) -> list:
        with connection, connection.cursor() as cursor:
            cursor.execute(sql)
            return rows_of(cursor)

    return run


def open_psycopg(implementation: str = "python") -> Run:
    os.environ["PSYCOPG_IMPL"] = implementation
    import psycopg

    connection = psycopg.connect(CONNINFO, autocommit=True, prepare_threshold=0)
    return lambda sql: rows_of(connection.execute(sql))


def open_psycopg_asyncio(implementation: str = "python") -> Run:
    os.environ["PSYCOPG_IMPL"] = implementation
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
