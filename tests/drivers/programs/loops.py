"""loops.py DRIVER PORT   See ../loops.c for what it reads and prints."""
import asyncio
import sys
from typing import Any

DRIVER = sys.argv[1]
CONNINFO = f"host=127.0.0.1 port={sys.argv[2]} user=postgres dbname=postgres"
HURRY = 0.2


def say(reply: str) -> None:
    print(reply, flush=True)


class Psycopg:
    connection: Any = None

    async def connect(self) -> None:
        import psycopg

        self.connection = await psycopg.AsyncConnection.connect(CONNINFO, autocommit=True)

    async def execute(self, sql: str) -> None:
        await self.connection.execute(sql)

    async def close(self) -> None:
        if self.connection:
            await self.connection.close()


class Psycopg2(Psycopg):
    """Its asynchronous mode, which waits for one direction at a time."""

    async def wait(self) -> None:
        from psycopg2.extensions import POLL_OK, POLL_READ

        loop = asyncio.get_running_loop()
        while (state := self.connection.poll()) != POLL_OK:
            socket, ready = self.connection.fileno(), asyncio.Event()
            (loop.add_reader if state == POLL_READ else loop.add_writer)(socket, ready.set)
            try:
                await ready.wait()
            finally:
                (loop.remove_reader if state == POLL_READ else loop.remove_writer)(socket)

    async def connect(self) -> None:
        import psycopg2

        self.connection = psycopg2.connect(CONNINFO, async_=True)
        await self.wait()

    async def execute(self, sql: str) -> None:
        cursor = self.connection.cursor()
        cursor.execute(sql)
        await self.wait()

    async def close(self) -> None:
        if self.connection:
            self.connection.close()


async def serve_asyncio(driver: Psycopg) -> None:
    async def obey(line: str) -> str:
        if line == "ping":
            await asyncio.sleep(0.001)
            return "pong"
        if line == "connect":
            await driver.close()
            await driver.connect()
        elif line.startswith("hurry "):
            try:
                await asyncio.wait_for(driver.execute(line.removeprefix("hurry ")), HURRY)
            except asyncio.TimeoutError:
                await driver.close()
                return "timeout"
        else:
            await driver.execute(line)
        return "ok"

    async def answer(line: str) -> None:
        try:
            say(await obey(line))
        except Exception as error:
            print(repr(error), file=sys.stderr)
            say("error")

    reader = asyncio.StreamReader(limit=1 << 24)
    protocol = asyncio.StreamReaderProtocol(reader)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
    tasks = [asyncio.create_task(answer(line.decode().strip())) async for line in reader]
    await asyncio.gather(*tasks)
    await driver.close()


def serve_gevent() -> None:
    """psycopg2's green mode."""
    import gevent.socket
    import psycopg2
    from psycopg2.extensions import POLL_OK, POLL_READ, set_wait_callback

    connection: Any = None

    def wait(waiting: Any) -> None:
        while (state := waiting.poll()) != POLL_OK:
            wait_for = gevent.socket.wait_read if state == POLL_READ else gevent.socket.wait_write
            wait_for(waiting.fileno())

    def obey(line: str) -> str:
        nonlocal connection
        if line == "ping":
            gevent.sleep(0.001)
            return "pong"
        if line == "connect":
            connection = None
            connection = psycopg2.connect(CONNINFO)
            connection.autocommit = True
        else:
            # psycopg2 closes the connection when the wait raises.
            with gevent.Timeout(HURRY if line.startswith("hurry ") else None):
                connection.cursor().execute(line.removeprefix("hurry "))
        return "ok"

    def answer(line: str) -> None:
        try:
            say(obey(line))
        except gevent.Timeout:
            say("timeout")
        except psycopg2.Error as error:
            print(repr(error), file=sys.stderr)
            say("error")

    set_wait_callback(wait)
    while True:
        gevent.socket.wait_read(sys.stdin.fileno())
        if not (line := sys.stdin.readline()):
            return
        gevent.spawn(answer, line.strip())


if DRIVER == "psycopg2_gevent":
    serve_gevent()
else:
    if DRIVER == "psycopg_uvloop":
        import uvloop

        uvloop.install()
    asyncio.run(serve_asyncio(Psycopg2() if DRIVER == "psycopg2" else Psycopg()))
