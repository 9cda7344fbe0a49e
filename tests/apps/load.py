"""Open-loop load: each request starts on time, whether or not earlier ones have been answered."""

import asyncio
import itertools
import random
import struct
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from setups import SHOPS, App
from workspace import PATIENCE

CUSTOMERS = 200
PINGS_PER_SECOND = 20

tokens = itertools.count(1)


@dataclass
class Request:
    kind: str  # "read", "order", or "ping", which uses no database
    customer: int
    token: int  # is stored with an order and its lines
    began: float = 0
    ended: float = 0
    succeeded: bool = False
    answer: str = ""

    @property
    def query(self) -> str:
        return f"kind={self.kind}&customer={self.customer}&token={self.token}"

    @property
    def failed_to_connect(self) -> bool:
        return not self.succeeded and "connection to server at" in self.answer


def fastcgi_request(script: str, query: str) -> bytes:
    def record(kind: int, content: bytes = b"") -> bytes:
        return struct.pack("!BBHHxx", 1, kind, 1, len(content)) + content

    def pair(name: str, value: bytes) -> bytes:
        return struct.pack("!BI", len(name), len(value) | 1 << 31) + name.encode() + value

    begin_request, params, stdin, responder = 1, 4, 5, 1
    pairs = (
        pair("REQUEST_METHOD", b"GET")
        + pair("SCRIPT_FILENAME", bytes(SHOPS / script))
        + pair("QUERY_STRING", query.encode())
    )
    role = struct.pack("!H6x", responder)
    return record(begin_request, role) + record(params, pairs) + record(params) + record(stdin)


def fastcgi_output(records: bytes) -> bytes:
    stdout, output = 6, b""
    while len(records) >= 8:
        kind, length, padding = struct.unpack_from("!xBxxHBx", records)
        if kind == stdout:
            output += records[8:8 + length]
        records = records[8 + length + padding:]
    return output


async def fetch(app: App, query: str) -> str:
    reader, writer = await asyncio.open_unix_connection(str(app.socket))
    with closing(writer):
        if app.setup.script:
            writer.write(fastcgi_request(app.setup.script, query))
            response = fastcgi_output(await reader.read())
        else:
            writer.write(f"GET /?{query} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
            response = await reader.read()
    return response.partition(b"\r\n\r\n")[2].decode(errors="replace")


async def send(app: App, request: Request) -> Request:
    """A shop answers "ok" and a number, or else the text of its exception."""
    request.began = time.monotonic()
    try:
        request.answer = await asyncio.wait_for(fetch(app, request.query), PATIENCE)
    except (OSError, asyncio.TimeoutError) as error:
        request.answer = f"no answer: {error!r}"
    request.ended = time.monotonic()
    request.succeeded = request.answer.startswith("ok ")
    return request


def read_once(app: App) -> Request:
    return asyncio.run(send(app, Request("read", 1, 0)))


class Load:
    def __init__(self, apps: Sequence[App], rate: float, seed: int) -> None:
        self.requests: dict[App, list[Request]] = {app: [] for app in apps}
        self.rate = rate
        self.seed = seed
        self.is_stopping = False

    async def stream(self, app: App, kinds: Sequence[str], rate: float) -> None:
        """One request at a random moment of each interval. Policies get the same requests."""
        dice = random.Random(f"{self.seed} {app.setup.name} {kinds}")
        start = time.monotonic()
        tasks: list[asyncio.Task[Request]] = []
        while not self.is_stopping:
            await asyncio.sleep(start + (len(tasks) + dice.random()) / rate - time.monotonic())
            request = Request(dice.choice(kinds), dice.randint(1, CUSTOMERS), next(tokens))
            self.requests[app].append(request)
            tasks.append(asyncio.create_task(send(app, request)))
        await asyncio.gather(*tasks)

    async def run(self) -> None:
        streams = [self.stream(app, ["read", "order"], self.rate) for app in self.requests]
        loops = [app for app in self.requests if app.setup.is_event_loop]
        streams += [self.stream(app, ["ping"], PINGS_PER_SECOND) for app in loops]
        await asyncio.gather(*streams)

    def has_caught_up(self, app: App, since: float) -> bool:
        """Whether it has answered all older requests, and a newer one well."""
        requests = self.requests[app]
        return all(request.ended for request in requests if request.began < since) and any(
            r.began > since and r.succeeded and r.kind != "ping" for r in requests
        )


@contextmanager
def under_load(apps: Sequence[App], rate: float, seed: int) -> Iterator[Load]:
    load = Load(apps, rate, seed)
    thread = threading.Thread(target=lambda: asyncio.run(load.run()), daemon=True)
    thread.start()
    try:
        yield load
    finally:
        load.is_stopping = True
    thread.join()
