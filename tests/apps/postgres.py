"""One PostgreSQL server, and what every kind of cluster shares."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from workspace import Failure, Workspace, as_server_user, install_packages, is_alive, wait_until

INITDB_OPTIONS = ["no-sync", "auth=trust", "encoding=UTF8", "locale=C"]
SETTINGS = {
    "fsync": "off",
    "jit": "off",
    "max_connections": "400",
    "shared_buffers": "32MB",
    "dynamic_shared_memory_type": "mmap",
    "timezone": "UTC",
}


@dataclass(frozen=True)
class Route:
    """How applications reach a cluster: by these ports on loopback."""

    name: str
    ports: tuple[int, ...]
    timeout: str = ""  # PGHEAL_TIMEOUT, where the manual's recipe sets one


def bin_directory() -> Path:
    if os.environ.get("PG_BINDIR"):
        return Path(os.environ["PG_BINDIR"])
    install_packages("postgresql")
    return max(Path("/usr/lib/postgresql").glob("[1-9][0-9]/bin/initdb")).parent


def signal_postmaster(data: Path, how: signal.Signals) -> None:
    """Returns once it has ended. Does nothing if it is not running."""
    with suppress(FileNotFoundError, ProcessLookupError):
        pid = int((data / "postmaster.pid").read_text().split()[0])
        # A killed postmaster leaves its file, and its number may be another's by now.
        if Path(f"/proc/{pid}/cwd").resolve() == data.resolve():
            os.kill(pid, how)
            wait_until(lambda: not is_alive(pid), "the server to stop")


class Cluster:
    def __init__(self) -> None:
        self.programs = bin_directory()

    def primary_port(self) -> int:
        raise NotImplementedError

    def psql(self) -> list[str]:
        conninfo = f"host=127.0.0.1 port={self.primary_port()} user=postgres dbname=postgres"
        return [str(self.programs / "psql"), "-XAtq", "--set=ON_ERROR_STOP=1", conninfo]

    @contextmanager
    def locking(self, table: str) -> Iterator[None]:
        pipe = subprocess.PIPE
        with subprocess.Popen(self.psql(), stdin=pipe, stdout=pipe, text=True) as psql:
            assert psql.stdin and psql.stdout
            print(f"BEGIN; LOCK {table}; SELECT 'locked';", file=psql.stdin, flush=True)
            psql.stdout.readline()
            yield

    def count_lock_waits(self) -> int:
        return int(self.query("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0])

    def query(self, sql: str) -> list[list[str]]:
        psql = subprocess.run(self.psql(), input=sql, capture_output=True, text=True)
        if psql.returncode != 0:
            raise Failure(psql.stderr)
        return [line.split("|") for line in psql.stdout.splitlines()]


class Server(Cluster):
    def __init__(self, workspace: Workspace, down_seconds: float) -> None:
        super().__init__()
        self.workspace = workspace
        self.down_seconds = down_seconds
        self.data = workspace.directory / "server"
        self.port = workspace.reserve_port()
        self.route = Route("direct", (self.port,))
        self.shutdown_seconds: list[float] = []
        options = [f"--{option}" for option in INITDB_OPTIONS]
        initdb = self.programs / "initdb"
        workspace.run("initdb", as_server_user([initdb, *options, "-U", "postgres", self.data]))
        self.start()

    def primary_port(self) -> int:
        return self.port

    def is_ready(self) -> bool:
        with suppress(FileNotFoundError):
            return "ready" in (self.data / "postmaster.pid").read_text().split()
        return False

    def start(self) -> None:
        settings = {
            **SETTINGS,
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = as_server_user([self.programs / "postgres", "-D", self.data, *options])
        self.postmaster = self.workspace.start("postgres", command)
        self.workspace.cleanup.callback(self.postmaster.stop, signal.SIGQUIT)
        self.postmaster.wait_until(self.is_ready, pause=0.01)

    def restart(self) -> None:
        began = time.monotonic()
        self.postmaster.stop(signal.SIGINT)
        self.shutdown_seconds.append(time.monotonic() - began)
        time.sleep(self.down_seconds)
        self.start()

    def crash(self) -> None:
        self.postmaster.stop(signal.SIGQUIT)
        time.sleep(self.down_seconds)
        self.start()
