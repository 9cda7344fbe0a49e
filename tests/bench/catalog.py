"""Times the catalog work of a heal, and of a survey, in a large database.

Usage: LD_PRELOAD=build/libpgheal.so /usr/bin/python3 tests/bench/catalog.py CONNINFO TABLES

It fills the database, which should be a scratch one, with that many tables and functions, and a
fifth as many triggers. It needs psycopg2, and a server on this machine.
"""
import os
import statistics
import sys
import time

import psycopg2

RUNS = 7
conninfo, size = sys.argv[1], int(sys.argv[2])


def connect():
    connection = psycopg2.connect(conninfo)
    connection.autocommit = True
    return connection.cursor()


def fill(admin):
    admin.execute("SELECT to_regproc('put')")
    if admin.fetchone()[0]:
        return
    for i in range(1, size + 1):
        has_trigger = i <= size // 5
        admin.execute(
            f"CREATE TABLE t{i} (id serial PRIMARY KEY, v int CHECK (v > 0),"
            "  at timestamptz DEFAULT now());"
            f"CREATE FUNCTION f{i}() RETURNS {'trigger' if has_trigger else 'int'} LANGUAGE plpgsql"
            f"  AS 'BEGIN PERFORM {i} + 1; RETURN NULL; END';"
            + has_trigger *
            f"CREATE TRIGGER g AFTER INSERT ON t{i} FOR EACH ROW EXECUTE FUNCTION f{i}()")
    admin.execute("CREATE FUNCTION put(name text) RETURNS void LANGUAGE plpgsql AS"
                  " $$BEGIN EXECUTE format('INSERT INTO %I (v) VALUES (1)', name); END$$")
    admin.execute("VACUUM ANALYZE")


def milliseconds(cursor):
    """The processor time of one statement here, and of its backend's whole life."""
    start = time.process_time()
    cursor.execute("SELECT 1")
    own = time.process_time() - start
    with open(f"/proc/{cursor.connection.get_backend_pid()}/schedstat") as times:
        return own * 1000 + int(times.read().split()[0]) / 1e6


def first_statement_of_a_process():
    reader, writer = os.pipe()
    if not os.fork():
        os.write(writer, f"{milliseconds(connect()) - milliseconds(connect())}".encode())
        os._exit(0)
    os.wait()
    return float(os.read(reader, 100))


def heal(admin, statements):
    session = connect()
    for statement in statements:
        session.execute(statement)
    times = []
    for _ in range(RUNS):
        admin.execute("SELECT txid_current()")  # or pgheal would know that nothing has changed
        pid = session.connection.get_backend_pid()
        admin.execute("SELECT pg_terminate_backend(%s)", [pid])
        while admin.rowcount:
            admin.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [pid])
        time.sleep(0.2)
        times.append(milliseconds(session))
    session.connection.close()
    return statistics.median(times)


def writes(count):
    return [f"INSERT INTO t{i} (v) VALUES (1)" for i in range(1, count + 1)]


if not os.fork():  # so that this process has made no survey
    fill(connect())
    os._exit(0)
os.wait()
survey = statistics.median(first_statement_of_a_process() for _ in range(RUNS))
print(f"{survey:5.0f} ms  the survey of a new process")

admin = connect()
baseline = heal(admin, [])
for title, statements in {
    "read one table": ["TABLE t1"],
    "wrote one, with a trigger": writes(1),
    "wrote 100 such tables": writes(100),
    "fired every trigger": writes(size // 5),
    "mentioned more names than the limit":
        [f"SELECT 1 c{i}_" + f", 1 c{i}_".join(map(str, range(500))) for i in range(24)],
    "wrote to a wholly computed table name": ["SELECT put('t1')"],
}.items():
    print(f"{heal(admin, statements) - baseline:5.0f} ms  {title}")
