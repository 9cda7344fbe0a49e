"""bulk.py IMPLEMENTATION CONNINFO   Runs one of psycopg's bulk operations for each line."""
import os
import sys

os.environ["PSYCOPG_IMPL"] = sys.argv[1]
import psycopg  # noqa: E402 (it reads the variable when it is imported)

ROWS = [(1,), (2,), (3,)]
connection = psycopg.connect(sys.argv[2], autocommit=True)

for line in sys.stdin:
    operation = line.strip()
    try:
        with connection.cursor() as cursor:
            if operation == "executemany":
                cursor.executemany("INSERT INTO t VALUES (%s)", ROWS)
            elif operation == "copy_in":
                with cursor.copy("COPY t FROM STDIN") as copy:
                    for row in ROWS:
                        copy.write_row(row)
            elif operation == "copy_out":
                with cursor.copy("COPY (SELECT v FROM t ORDER BY v) TO STDOUT") as copy:
                    print(",".join(row[0] for row in copy.rows()))
        print("ok", flush=True)
    except psycopg.Error as error:
        print(repr(error), file=sys.stderr)
        print("error", flush=True)
