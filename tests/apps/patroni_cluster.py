"""Two PostgreSQL nodes under Patroni, with etcd, and HAProxy in front of them."""

import http.client
import json
import os
import signal
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Optional

from postgres import INITDB_OPTIONS, SETTINGS, Cluster, Route, signal_postmaster
from workspace import PATIENCE, Failure, Workspace, as_server_user, install_packages

# Patroni's defaults are 30, 10 and 10 seconds. These make a killed leader cost a third of that.
TIMING = {"ttl": 10, "loop_wait": 1, "retry_timeout": 4}
RECIPE_TIMEOUT = "1min"


def ask(port: int, path: str, body: Optional[object] = None) -> tuple[int, str]:
    """The status, which is 0 if nothing answers, and the text."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        try:
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except (OSError, http.client.HTTPException):
            return 0, ""


def start_etcd(workspace: Workspace) -> int:
    port = workspace.reserve_port()
    clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{workspace.reserve_port()}"
    options = {
        "data-dir": workspace.directory / "etcd",
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    etcd = workspace.start("etcd", ["etcd", *(f"--{k}={v}" for k, v in options.items())])
    etcd.wait_until(lambda: ask(port, "/health")[0] == 200)
    return port


class Node:
    def __init__(
        self, workspace: Workspace, name: str, programs: Path, etcd: int, synchronous: bool
    ) -> None:
        self.workspace = workspace
        self.name = name
        self.port = workspace.reserve_port()
        self.api_port = workspace.reserve_port()
        self.data = workspace.directory / name
        address, api = f"127.0.0.1:{self.port}", f"127.0.0.1:{self.api_port}"
        shared = {
            **TIMING,
            "synchronous_mode": synchronous,
            "postgresql": {"use_pg_rewind": True, "parameters": SETTINGS},
        }
        initdb = [dict([o.split("=")]) if "=" in o else o for o in INITDB_OPTIONS]
        configuration = {
            "scope": "shop",
            "name": name,
            "restapi": {"listen": api, "connect_address": api},
            "etcd3": {"host": f"127.0.0.1:{etcd}"},
            "bootstrap": {"dcs": shared, "initdb": initdb},
            "watchdog": {"mode": "off"},
            "postgresql": {
                "listen": address,
                "connect_address": address,
                "data_dir": str(self.data),
                "bin_dir": str(programs),
                "pgpass": str(workspace.directory / f"{name}.pgpass"),
                "authentication": {
                    "superuser": {"username": "postgres"},
                    "replication": {"username": "replicator"},
                },
                "parameters": {"unix_socket_directories": str(workspace.directory)},
                "basebackup": [{"checkpoint": "fast"}, "no-sync"],
            },
        }
        self.configuration = workspace.write(f"{name}.yml", json.dumps(configuration))
        # Patroni starts the postmaster in a session of its own, which outlives it.
        workspace.cleanup.callback(signal_postmaster, self.data, signal.SIGQUIT)
        self.start()

    def start(self) -> None:
        command = as_server_user(["patroni", self.configuration])
        self.patroni = self.workspace.start(self.name, command, {"HOME": str(self.data.parent)})

    def status(self) -> Any:
        return json.loads(ask(self.api_port, "/patroni")[1] or "{}")

    def is_leader(self) -> bool:
        return ask(self.api_port, "/primary")[0] == 200

    def kill(self) -> None:
        """As when its host loses power, except that its sockets are closed."""
        self.patroni.kill_group()
        postmaster = int((self.data / "postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
        for pid in [*map(int, children), postmaster]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class PatroniCluster(Cluster):
    def __init__(self, workspace: Workspace, synchronous: bool) -> None:
        super().__init__()
        install_packages("patroni", "python3-etcd", "etcd-server", "haproxy")
        self.workspace = workspace
        self.synchronous = synchronous
        etcd = start_etcd(workspace)
        self.leader = Node(workspace, "node1", self.programs, etcd, synchronous)
        self.leader.patroni.wait_until(self.leader.is_leader, pause=0.2)
        self.replica = Node(workspace, "node2", self.programs, etcd, synchronous)
        self.await_replica()

    def primary_port(self) -> int:
        return self.leader.port

    def has_replica(self) -> bool:
        """Whether Patroni would promote it."""
        streams = self.leader.status().get("replication", [])
        path = "/synchronous" if self.synchronous else "/replica"
        return (
            any(stream["state"] == "streaming" for stream in streams)
            and ask(self.replica.api_port, path)[0] == 200
        )

    def await_replica(self) -> None:
        self.replica.patroni.wait_until(self.has_replica, pause=0.2)
        # The node tells etcd of its state in its next cycle.
        time.sleep(2 * TIMING["loop_wait"])

    def await_promotion(self) -> None:
        self.leader, self.replica = self.replica, self.leader
        self.leader.patroni.wait_until(self.leader.is_leader, pause=0.2)

    def switchover(self) -> None:
        members = {"leader": self.leader.name, "candidate": self.replica.name}
        status, text = ask(self.leader.api_port, "/switchover", members)
        # 503 only says that it is taking longer than Patroni cares to watch.
        if status not in (200, 503):
            raise Failure(f"Patroni refused the switchover: {status} {text}")
        self.await_promotion()
        self.await_replica()

    def kill_leader(self) -> None:
        self.leader.kill()
        self.await_promotion()
        self.replica.start()
        self.await_replica()

    def host_list(self) -> Route:
        return Route("hosts", (self.leader.port, self.replica.port), RECIPE_TIMEOUT)

    def haproxy(self) -> Route:
        port = self.workspace.reserve_port()
        lines = [
            "global",
            "  maxconn 1000",
            "  nbthread 1",
            "listen primary",
            "  mode tcp",
            f"  bind 127.0.0.1:{port}",
            "  timeout connect 4s",
            "  timeout client 30m",
            "  timeout server 30m",
            "  timeout check 5s",
            "  option httpchk OPTIONS /primary",
            "  default-server inter 500ms fall 2 rise 2 on-marked-down shutdown-sessions",
            *(
                f"  server {node.name} 127.0.0.1:{node.port} check port {node.api_port}"
                for node in (self.leader, self.replica)
            ),
        ]
        configuration = self.workspace.write("haproxy.cfg", "\n".join(lines) + "\n")
        haproxy = self.workspace.start("haproxy", ["/usr/sbin/haproxy", "-db", "-f", configuration])
        # Until its first check, HAProxy sends clients to both nodes.
        marked_down = f"{self.replica.name} is DOWN"
        haproxy.wait_until(lambda: marked_down in haproxy.log.read_text())
        return Route("haproxy", (port,), RECIPE_TIMEOUT)
