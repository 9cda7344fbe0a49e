"""A WSGI application: each request runs the SQL in its query string on the worker's connection."""

import os
from collections.abc import Callable
from urllib.parse import unquote

import psycopg2

connection = None


def application(request: dict[str, str], respond: Callable[..., object]) -> list[bytes]:
    global connection
    try:
        if connection is None or connection.closed:
            connection = psycopg2.connect(os.environ["SITE_CONNINFO"])
            connection.autocommit = True
        connection.cursor().execute(unquote(request["QUERY_STRING"]))
        outcome = "ok"
    except psycopg2.Error:
        outcome = "error"
    respond("200 OK", [])
    return [f"worker {os.getpid()} {outcome}".encode()]
