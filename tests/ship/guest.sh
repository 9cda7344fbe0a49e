# shellcheck shell=bash disable=SC2154,SC2016
# In a process that opens no connection, the library changes nothing and prints nothing.

# Even a policy that would be logged, were it read.
guest=(LD_PRELOAD="$work/prefix/lib/libpgheal.so" PGHEAL_LOG_LEVEL=debug PGHEAL_RETRY=bad)

# Usage: assert_unchanged EXPECTED-REGEX COMMAND...
assert_unchanged() {
    need prefix
    expect_status 0 "${@:2}"
    assert_has out "$1"
    mv out out.bare
    assert_equal "$(<err)" ""
    expect_status 0 env "${guest[@]}" "${@:2}"
    diff out.bare out
    assert_equal "$(<err)" ""
}

test_bash_keeps_its_descriptors_threads_and_signals() {
    assert_unchanged '^Threads:.1$' bash -c '
        for file in /proc/$$/fd/*; do echo "${file##*/}"; done
        while read -r line; do
            [[ ! $line =~ ^(Threads|Sig(Blk|Ign|Cgt)) ]] || echo "$line"
        done </proc/$$/status'
    env "${guest[@]}" bash -c 'grep -q libpgheal /proc/$$/maps && ! grep libpq /proc/$$/maps'
}

test_python_and_its_ctypes_are_unchanged() {
    assert_unchanged '^1.0 False$' python3 -c '
import ctypes, decimal, hashlib, sqlite3, threading
libm = ctypes.CDLL("libm.so.6")
libm.cos.restype = ctypes.c_double
print(libm.cos(ctypes.c_double(0)), hasattr(libm, "PQexec"))
print(hashlib.sha256(b"x").hexdigest(), decimal.Decimal(1) / 3)
thread = threading.Thread(target=print, args=list(sqlite3.connect(":memory:").execute("SELECT 1")))
thread.start()
thread.join()
try:
    libm.missing
except AttributeError as error:
    print(error)'
}

test_gcc_makes_the_same_program() {
    echo 'int main(void) { return 0; }' >empty.c
    assert_unchanged ' empty$' sh -c 'gcc -O2 -flto -frandom-seed=1 empty.c -o empty && cksum empty'
}

test_node_is_unchanged() {
    assert_unchanged '^worker 900150' node -e '
const { Worker } = require("worker_threads");
console.log(require("child_process").execSync("echo child").toString());
new Worker(`console.log("worker", require("crypto").createHash("md5").update("abc").digest("hex"))`,
           { eval: true });'
}

test_java_is_unchanged() {
    cat >Hello.java <<'END'
class Hello {
    public static void main(String[] arguments) throws Exception {
        new java.util.zip.Deflater().end();
        System.out.println("child " + new ProcessBuilder("true").start().waitFor());
    }
}
END
    assert_unchanged '^child 0$' java -XX:-UsePerfData -XX:TieredStopAtLevel=1 Hello.java
}

# Usage: run_postgres DIRECTORY [NAME=VALUE...]; prints all that the server and a client say.
run_postgres() {
    local control=(env -C / "${@:2}" "${unprivileged[@]}" "$bindir/pg_ctl" -s -D "$1/data")
    create_cluster "$@" 2>&1
    # A process that the stop catches at work logs a FATAL: start no worker, and wait for the backend.
    printf '%s\n' "listen_addresses = ''" "log_line_prefix = ''" "log_min_messages = fatal" \
        "autovacuum = off" "max_logical_replication_workers = 0" >>"$1/data/postgresql.conf"
    "${control[@]}" -l "$1/log" start
    "$bindir/psql" -XAt -h "$1" -U postgres 2>&1 <<'END' || true
DO $$ BEGIN CREATE TABLE t AS SELECT generate_series(1, 1000) AS n; END $$;
SELECT sum(n) FROM t;
SELECT 'loaded ' || (pg_read_file('/proc/self/maps') LIKE '%libpgheal%') \g loaded
END
    "${control[@]}" stop -m smart
    cat "$1/log"
    rm -rf "$1"
}

test_the_postgresql_server_is_unchanged() {
    need prefix
    run_postgres "$PWD/server" >bare
    run_postgres "$PWD/server" "${guest[@]}" >preloaded
    assert_has loaded '^loaded true$'
    assert_has bare '^500500$'
    diff bare preloaded
}
