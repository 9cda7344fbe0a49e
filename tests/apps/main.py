"""Takes real applications under steady load through real outages, and audits their data.

Every chosen set-up runs once under each policy, and all of them ride the same outages."""

import argparse
import random
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path

import audit
import report
import setups
from load import read_once, under_load
from patroni_cluster import PatroniCluster
from postgres import Cluster, Route, Server
from setups import POLICIES, SETUPS, App
from workspace import Failure, Workspace, open_workspace, wait_until

OUTAGES = {"restart": 10, "crash": 10, "switchover": 3, "kill": 2}  # how many by default
ROUTES = ("hosts", "haproxy")
# A client that holds a shutdown up does so for all of PGHEAL_TIMEOUT, which is twice this.
HELD_UP_SECONDS = 5
EXIT_BROKEN_PROMISE = 3

EPILOG = f"""\
set-ups:
{chr(10).join(f"  {setup.name:16}{setup.description}" for setup in SETUPS)}

outages:
  restart         a fast shutdown of a single server
  crash           an immediate shutdown of it
  switchover      Patroni hands the leader's part to the other of two nodes
  kill            the leader's Patroni and PostgreSQL get SIGKILL

Exit status: 0 passed, 1 could not finish, 2 usage, 3 pgheal broke a promise."""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/apps",
        description=__doc__,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def add_list(flag: str, known: Sequence[str], summary: str) -> None:
        def names(text: str) -> list[str]:
            if not set(text.split(",")) <= set(known):
                raise argparse.ArgumentTypeError(f"choose from {','.join(known)}")
            return text.split(",")

        parser.add_argument(flag, type=names, default=known, metavar="A,B", help=summary)

    def add_number(flag: str, kind: Callable[[str], float], default: float, summary: str) -> None:
        def number(text: str) -> float:
            if not 0 < kind(text) < 1e6:
                raise argparse.ArgumentTypeError("must be above 0 and below a million")
            return kind(text)

        parser.add_argument(flag, type=number, default=default, metavar="N", help=summary)

    add_list("--setups", [setup.name for setup in SETUPS], "see below (all)")
    add_list("--policies", list(POLICIES), f"of {', '.join(POLICIES)} (all)")
    add_list("--outages", list(OUTAGES), "see below (all)")
    add_list("--routes", ROUTES, "to Patroni's leader: hosts, haproxy (both)")
    add_number("--count", int, 0, f"outages of each kind ({', '.join(map(str, OUTAGES.values()))})")
    add_number("--rate", float, 8, "requests a second to each application (8)")
    add_number("--down", float, 1, "seconds that a single server stays down (1)")
    add_number("--calm", float, 1.5, "seconds between outages, on average (1.5)")
    add_number("--seed", int, 1, "for the requests and the pauses (1)")
    parser.add_argument(
        "--connect",
        choices=("always", "known"),
        default="always",
        help="PGHEAL_CONNECT where workers are forked under load (always)",
    )
    parser.add_argument("--synchronous", action="store_true", help="Patroni's synchronous_mode")
    parser.add_argument("--logs", type=Path, metavar="DIRECTORY", help="keep every log there")
    return parser.parse_args()


def warm_up(cluster: Cluster, app: App) -> None:
    """Makes every worker connect once, as in an application that has been running for a while."""
    app.process.wait_until(lambda: read_once(app).succeeded)
    with ThreadPoolExecutor(app.setup.workers) as clients, cluster.locking(f"{app.name}.customers"):
        for busy in range(1, app.setup.workers + 1):
            clients.submit(read_once, app)
            app.process.wait_until(lambda: cluster.count_lock_waits() == busy)


class Run:
    def __init__(self, options: argparse.Namespace, workspace: Workspace) -> None:
        self.options = options
        self.workspace = workspace
        self.setups = [setup for setup in SETUPS if setup.name in options.setups]
        self.policies = [policy for policy in POLICIES if policy in options.policies]
        self.dice = random.Random(options.seed)
        self.problems: list[str] = []

    @contextmanager
    def running_apps(self, cluster: Cluster, route: Route) -> Iterator[list[App]]:
        with self.workspace.part() as part:
            apps = [
                App(part, setup, policy, route, self.options.connect)
                for setup in self.setups
                for policy in self.policies
            ]
            audit.create_tables(cluster, apps)
            # A few at a time, or they would starve Patroni into giving up its lease.
            for setup in self.setups:
                starting = [app for app in apps if app.setup is setup]
                for app in starting:
                    app.start()
                for app in starting:
                    warm_up(cluster, app)
            yield apps

    def ride(
        self, cluster: Cluster, apps: list[App], outage: str, strike: Callable[[], None], where: str
    ) -> None:
        if outage not in self.options.outages:
            return
        count = self.options.count or OUTAGES[outage]
        audit.empty_tables(cluster, apps)
        moments = []
        with under_load(apps, self.options.rate, self.options.seed) as load:
            for number in range(count + 1):
                if number > 0:
                    moments.append(time.monotonic())
                    strike()
                since = time.monotonic()
                time.sleep(self.options.calm * self.dice.uniform(0.5, 1.5))
                for app in apps:
                    wait_until(lambda: load.has_caught_up(app, since), f"{app.name} to recover")

        is_lossy = outage == "kill" and not self.options.synchronous
        outcomes = []
        for app, sent in load.requests.items():
            requests = [request for request in sent if request.kind != "ping"]
            pings = [request for request in sent if request.kind == "ping"]
            verdict = audit.audit(cluster, app, requests, moments if is_lossy else [])
            outcomes.append(report.Outcome(app, requests, pings, app.new_refusals(), verdict))
        title = f"{count} x {outage}, {where}"
        report.print_table(title, outcomes)
        self.log_failures(title, outcomes)
        self.problems += [f"{title}: {problem}" for problem in report.broken_promises(outcomes)]

    def log_failures(self, title: str, outcomes: Sequence[report.Outcome]) -> None:
        epoch = datetime.now(timezone.utc) - timedelta(seconds=time.monotonic())
        with (self.workspace.directory / "failures.log").open("a") as log:
            for outcome in outcomes:
                for request in outcome.failures:
                    ended = f"{epoch + timedelta(seconds=request.ended):%T.%f}"
                    answer = " ".join(request.answer.split())
                    print(f"{title}: {outcome.label}{ended} {request.query}: {answer}", file=log)

    def on_one_server(self) -> None:
        with self.workspace.part() as part:
            server = Server(part, self.options.down)
            with self.running_apps(server, server.route) as apps:
                self.ride(server, apps, "restart", server.restart, "one server")
                if server.shutdown_seconds:
                    self.check_shutdowns(server.shutdown_seconds)
                self.ride(server, apps, "crash", server.crash, "one server")

    def check_shutdowns(self, seconds: Sequence[float]) -> None:
        print(f"The slowest of {len(seconds)} fast shutdowns took {max(seconds):.2f} s.")
        if max(seconds) > HELD_UP_SECONDS:
            self.problems.append("a fast shutdown was held up")

    def on_patroni(self) -> None:
        with self.workspace.part() as part:
            cluster = PatroniCluster(part, self.options.synchronous)
            mode = "synchronous" if self.options.synchronous else "asynchronous"
            for name in (name for name in ROUTES if name in self.options.routes):
                route = cluster.host_list() if name == "hosts" else cluster.haproxy()
                where = f"{mode} Patroni, by {name}"
                with self.running_apps(cluster, route) as apps:
                    self.ride(cluster, apps, "switchover", cluster.switchover, where)
                    self.ride(cluster, apps, "kill", cluster.kill_leader, where)


def main() -> int:
    options = parse_options()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with open_workspace(options.logs) as workspace:
        run = Run(options, workspace)
        setups.install(run.setups)
        print(report.LEGEND, flush=True)
        if {"restart", "crash"} & set(options.outages):
            run.on_one_server()
        if {"switchover", "kill"} & set(options.outages):
            run.on_patroni()
    print()
    for problem in run.problems:
        print(f"FAILED: {problem}")
    if run.problems:
        return EXIT_BROKEN_PROMISE
    print("Passed: with pgheal, no violation and no failed connect")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        sys.exit(f"apps: {failure}")
