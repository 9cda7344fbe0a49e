"""The applications' set-ups, and how to start one under a policy."""

import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from postgres import Route
from workspace import ROOT, Command, Failure, Workspace, install_packages

SHOPS = ROOT / "tests/apps/shops"
PYTHON = Path(os.environ["APPS_PYTHON"])
CONDA_PACKAGES = "django gunicorn psycopg psycopg-c psycopg-pool sqlalchemy greenlet uvicorn"

POLICIES: dict[str, dict[str, str]] = {
    "without": {},
    "default": {},
    "exact+replay": {"PGHEAL_RETRY": "exact", "PGHEAL_TRANSACTIONS": "replay"},
}


@dataclass(frozen=True)
class Setup:
    name: str
    description: str
    serve: Callable[["App"], Command]
    is_atomic: bool  # each order is one transaction
    packages: Sequence[str] = ()  # Debian's; none means that it runs on conda-forge's Python
    script: str = ""  # for FastCGI
    is_event_loop: bool = False
    process_manager: str = "static"  # PHP-FPM's; the others fork workers under load
    workers: int = 4  # processes, threads or pooled connections

    @property
    def forks_under_load(self) -> bool:
        return self.process_manager != "static"

    @property
    def uses_psycopg(self) -> bool:
        return not self.packages


class App:
    """One running set-up. Its role and its schema have its name."""

    def __init__(
        self, workspace: Workspace, setup: Setup, policy: str, route: Route, connect: str
    ) -> None:
        self.workspace = workspace
        self.setup = setup
        self.policy = policy
        self.name = f"{setup.name}_{policy}_{route.name}".replace("-", "_").replace("+", "_")
        self.socket = workspace.directory / f"{self.name}.socket"
        self.pgheal_log = workspace.write(f"{self.name}.pgheal.log", "")
        self.log_lines_read = 0
        self.variables = {
            "SHOP_SETUP": setup.name,
            "PGHOST": ",".join("127.0.0.1" for _ in route.ports),
            "PGPORT": ",".join(map(str, route.ports)),
            "PGUSER": self.name,
            "PGDATABASE": "postgres",
        }
        if len(route.ports) > 1:
            self.variables["PGTARGETSESSIONATTRS"] = "read-write"
        if self.has_pgheal:
            self.variables.update(self.pgheal_variables(route, connect))

    @property
    def has_pgheal(self) -> bool:
        return self.policy != "without"

    def pgheal_variables(self, route: Route, connect: str) -> dict[str, str]:
        variables = {
            "LD_PRELOAD": os.environ["LIBPGHEAL"],
            "PGHEAL_LOG": str(self.pgheal_log),
            **POLICIES[self.policy],
        }
        # A worker that is forked during an outage has never reached the server, nor has its parent.
        if self.setup.forks_under_load:
            variables["PGHEAL_CONNECT"] = connect
        if route.timeout:
            variables["PGHEAL_TIMEOUT"] = route.timeout
        # psycopg walks a list of hosts by itself, and hands libpq one at a time.
        if len(route.ports) > 1 and self.setup.uses_psycopg:
            variables["PGHEAL_HOSTS"] = ",".join(f"127.0.0.1:{port}" for port in route.ports)
        return variables

    def start(self) -> None:
        python = {"PYTHONPATH": str(SHOPS), "PYTHONPYCACHEPREFIX": str(PYTHON / "pycache")}
        variables = {**self.variables, **python, "HOME": str(self.workspace.directory)}
        self.process = self.workspace.start(self.name, self.setup.serve(self), variables)

    def new_refusals(self) -> Counter[str]:
        """The reasons that pgheal has logged since the last call."""
        lines = self.pgheal_log.read_text().splitlines()[self.log_lines_read:]
        self.log_lines_read += len(lines)
        refusals = [line for line in lines if " event=refused " in line]
        return Counter(line.split(" reason=")[1].split()[0] for line in refusals)


def gunicorn(*options: str) -> Callable[[App], Command]:
    program: Command = [PYTHON / "bin/python", "-m", "gunicorn"]
    return lambda app: [*program, *options, f"--bind=unix:{app.socket}", "django_shop"]


def uvicorn(app: App) -> Command:
    options = ["--no-access-log", "--lifespan=off", f"--uds={app.socket}"]
    return [PYTHON / "bin/python", "-m", "uvicorn", *options, "sqlalchemy_shop:application"]


def puma(app: App) -> Command:
    options = ["--environment=production", "--threads=4:4", f"--bind=unix://{app.socket}"]
    return ["puma", *options, SHOPS / "active_record_shop.ru"]


def php_fpm(app: App) -> Command:
    """Workers get a cleared environment, so the pool names all but pgheal's variables."""
    names = [name for name in app.variables if not name.startswith(("PGHEAL", "LD_"))]
    lines = [
        "[global]",
        f"error_log = {app.workspace.directory / app.name}.log",
        "[shop]",
        f"listen = {app.socket}",
        f"pm = {app.setup.process_manager}",
        f"pm.max_children = {10 if app.setup.forks_under_load else app.setup.workers}",
        "pm.min_spare_servers = 2",
        "pm.max_spare_servers = 3",
        "pm.process_idle_timeout = 1s",
        "catch_workers_output = yes",
        *(f'env[{name}] = "{app.variables[name]}"' for name in names),
    ]
    configuration = app.workspace.write(f"{app.name}.conf", "\n".join(lines) + "\n")
    program = max(Path("/usr/sbin").glob("php-fpm*"))
    return [program, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", configuration]


PHP = ("php-fpm", "php-pgsql")
SETUPS = [
    Setup(
        "django",
        "Django as it comes: autocommit, and a connection for each request",
        gunicorn("--workers=2", "--preload"),
        is_atomic=False,
        workers=2,
    ),
    Setup(
        "django-atomic",
        "Django with CONN_MAX_AGE and ATOMIC_REQUESTS, in threads",
        gunicorn("--threads=4"),
        is_atomic=True,
    ),
    Setup(
        "django-pool",
        "Django with psycopg's pool and autocommit, in threads",
        gunicorn("--threads=4"),
        is_atomic=False,
    ),
    Setup(
        "sqlalchemy",
        "SQLAlchemy's ORM with asyncio, under uvicorn",
        uvicorn,
        is_atomic=True,
        is_event_loop=True,
    ),
    Setup(
        "activerecord",
        "ActiveRecord under Puma",
        puma,
        is_atomic=True,
        packages=("puma", "ruby-rack", "ruby-activerecord", "ruby-pg"),
    ),
    Setup(
        "pdo",
        "PHP-FPM with plain PDO and autocommit",
        php_fpm,
        is_atomic=False,
        packages=PHP,
        script="pdo_shop.php",
    ),
    Setup(
        "pdo-persistent",
        "PHP-FPM with persistent PDO and transactions",
        php_fpm,
        is_atomic=True,
        packages=PHP,
        script="pdo_shop.php",
    ),
    Setup(
        "pdo-ondemand",
        "PHP-FPM with plain PDO, autocommit and pm=ondemand; see --connect",
        php_fpm,
        is_atomic=False,
        packages=PHP,
        script="pdo_shop.php",
        process_manager="ondemand",
        workers=1,
    ),
    Setup(
        "eloquent",
        "Laravel's Eloquent, under PHP-FPM with pm=dynamic; see --connect",
        php_fpm,
        is_atomic=True,
        packages=(*PHP, "php-illuminate-database"),
        script="eloquent_shop.php",
        process_manager="dynamic",
        workers=2,
    ),
]


def install(setups: Sequence[Setup]) -> None:
    install_packages(*(package for setup in setups for package in setup.packages))
    marker = PYTHON / "pgheal-packages"
    if not any(setup.uses_psycopg for setup in setups):
        return
    if marker.exists() and marker.read_text() == CONDA_PACKAGES:
        return
    if not shutil.which("micromamba"):
        raise Failure("the Python set-ups need micromamba in PATH; --setups can leave them out")
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(PYTHON)]
    channel = ["--override-channels", "--channel", "conda-forge"]
    if subprocess.call([*create, *channel, *CONDA_PACKAGES.split()], stdout=2) != 0:
        raise Failure(f"micromamba could not install {CONDA_PACKAGES}")
    marker.write_text(CONDA_PACKAGES)
