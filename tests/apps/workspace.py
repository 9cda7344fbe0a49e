"""The temporary directory, ports and processes of a run. All are gone when it ends."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Optional, Union

PATIENCE = 120  # seconds for a condition to come true on a busy machine
ROOT = Path(__file__).resolve().parents[2]

Command = Sequence[Union[str, Path]]


class Failure(Exception):
    """The run cannot go on."""


def wait_until(condition: Callable[[], object], what: str, pause: float = 0.05) -> None:
    give_up = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > give_up:
            raise Failure(f"waited {PATIENCE} s in vain for {what}")
        time.sleep(pause)


def install_packages(*packages: str) -> None:
    if packages and subprocess.call([str(ROOT / "scripts/setup"), *packages], stdout=2) != 0:
        raise Failure(f"could not install {' '.join(packages)}")


def is_alive(pid: int) -> bool:
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def as_server_user(command: Command) -> Command:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return command
    group = pwd.getpwnam("nobody").pw_gid
    return ["setpriv", "--reuid=nobody", f"--regid={group}", "--clear-groups", *command]


class Process:
    def __init__(self, command: Command, log: Path, variables: Mapping[str, str]) -> None:
        self.log = log
        with log.open("a") as output:
            self.child = subprocess.Popen(
                command,
                cwd=log.parent,
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def stop(self, how: signal.Signals) -> None:
        self.child.send_signal(how)
        self.child.wait(PATIENCE)

    def kill_group(self) -> None:
        if self.child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()

    def wait_until(self, condition: Callable[[], object], pause: float = 0.05) -> None:
        """Fails at once, with the end of its output, if the process has ended."""

        def check() -> object:
            if self.child.poll() is not None:
                raise Failure(f"{self.log.stem} ended:\n{self.log.read_text()[-3000:]}")
            return condition()

        wait_until(check, self.log.stem, pause)


class Workspace:
    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        self.directory = directory
        self.cleanup = cleanup

    @contextmanager
    def part(self) -> Iterator["Workspace"]:
        """The same directory, for processes that end sooner."""
        with ExitStack() as cleanup:
            yield Workspace(self.directory, cleanup)

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.write_text(text)
        path.chmod(0o644)
        return path

    def reserve_port(self) -> int:
        """The port stays ours while its server is down."""
        holder = self.cleanup.enter_context(socket.socket())
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return int(holder.getsockname()[1])

    def start(
        self, name: str, command: Command, variables: Optional[Mapping[str, str]] = None
    ) -> Process:
        process = Process(command, self.directory / f"{name}.log", variables or {})
        self.cleanup.callback(process.kill_group)
        return process

    def run(self, name: str, command: Command) -> None:
        process = self.start(name, command)
        if process.child.wait() != 0:
            raise Failure(f"{name} failed:\n{process.log.read_text()[-3000:]}")


def copy_logs(directory: Path, destination: Path) -> None:
    for log in directory.glob("*.log"):
        shutil.copy(log, destination)


@contextmanager
def open_workspace(kept_logs: Optional[Path]) -> Iterator[Workspace]:
    with ExitStack() as cleanup:
        # Not $TMPDIR: a socket's path must be short, and the servers' user must reach it.
        directory = Path(tempfile.mkdtemp(prefix="pgheal-apps.", dir="/tmp"))
        cleanup.callback(shutil.rmtree, directory)
        if os.geteuid() == 0:
            shutil.chown(directory, "nobody")
        if kept_logs:
            kept_logs.mkdir(parents=True, exist_ok=True)
            cleanup.callback(copy_logs, directory, kept_logs)
        yield Workspace(directory, cleanup)
