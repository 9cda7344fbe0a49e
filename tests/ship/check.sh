# shellcheck shell=bash disable=SC2154
# pgheal-check, installed under a private prefix.

check=$work/prefix/bin/pgheal-check

make_prefix() {
    install -D -t "$work/prefix/bin" "$build/pgheal-check"
    install -D -m 644 "$library" "$work/prefix/lib/libpgheal.so"
}

# Usage: compile_hello COMPILER [FLAG...]; makes ./hello.
compile_hello() {
    printf '#include <stdio.h>\nint main(void) { puts("hello"); return 3; }\n' | "$@" -x c -o hello -
}

test_check_prints_the_version_and_the_policy_in_effect() {
    need prefix
    expect_status 0 env PGHEAL_TIMEOUT=' 1.5 S' PGHEAL_TIMOUT=1 "$check"
    assert_has out '^pgheal [0-9]+\.[0-9]+\.[0-9]+$'
    assert_has out "^library $work/prefix/lib/libpgheal.so \(not preloaded"
    assert_has out '^  PGHEAL_TIMEOUT +1500ms$'
    assert_has out '^  PGHEAL_RETRY +safe \(default\)$'
    assert_has out '^  PGHEAL_TIMOUT +unknown name'
}

test_check_says_what_is_wrong_with_a_policy() {
    need prefix
    expect_status 1 env PGHEAL_RETRY=saef PGHEAL_HOSTS=a,b:0 "$check"
    assert_has out 'PGHEAL_RETRY +BAD VALUE: accepts unsent, safe, always or exact$'
    assert_has out 'PGHEAL_HOSTS +BAD VALUE: entry 2: the port'
    assert_has out '^pgheal is off, because of a bad value'
    expect_status 0 env PGHEAL_RETRY=saef "$check" true
    assert_has err '^No connection was protected: pgheal is off'
}

test_check_fails_when_the_library_is_missing_or_broken() {
    install -D -t bin "$build/pgheal-check"
    expect_status 1 bin/pgheal-check
    assert_has err 'libpgheal.so is in neither'
    install -D /dev/null lib/libpgheal.so
    expect_status 125 bin/pgheal-check true
    assert_has err 'the library does not load'
}

test_check_fails_when_ld_preload_names_the_library_in_vain() {
    need prefix
    expect_status 1 env LD_PRELOAD="$PWD/libpgheal.so" "$check"
    assert_has err 'LD_PRELOAD=.* did not load pgheal'
}

test_check_counts_the_connections_of_a_command_and_its_children() {
    need prefix
    need_server
    # shellcheck disable=SC2016
    expect_status 0 "$check" sh -c 'for n in 1 2; do "$0" -XAtc "SELECT $n" "$1"; done
        "$0" -XAtc "SHOW fsync" "$1 replication=database"' "$bindir/psql" "$conninfo"
    assert_equal "$(<out)" $'1\n2\noff'
    assert_has err '^2 connections protected, through libpq [1-9][0-9]\.[0-9]+ at /.*/libpq\.so'
    assert_has err '^1 connection not protected, through libpq [0-9.]+ at /.*: replication$'
    assert_lacks err 'No connection'
}

test_check_counts_the_connections_of_a_command_that_changes_user() {
    need prefix
    need_server
    expect_status 0 env TMPDIR="$PWD" "$check" "${unprivileged[@]}" "$bindir/psql" -Xc '' "$conninfo"
    assert_has err '^1 connection protected'
    assert_equal "$(ls)" $'err\nout'
}

test_check_shows_the_heals_of_its_command() {
    need prefix
    assert_heals "$check" "$bindir/psql"
    assert_has err '^1 connection protected'
}

test_check_speaks_for_a_library_that_is_already_preloaded() {
    need prefix
    expect_status 0 env LD_PRELOAD="$library" "$check" printenv LD_PRELOAD
    assert_equal "$(<out)" "$library"
    assert_has err "^library $library \(preloaded\)$"
    expect_status 0 env LD_PRELOAD=libm.so.6 "$check" printenv LD_PRELOAD
    assert_equal "$(<out)" "libm.so.6:$work/prefix/lib/libpgheal.so"
    assert_has err '^library .* \(not preloaded, except for this run'
}

test_check_passes_on_the_exit_status() {
    need prefix
    expect_status 42 "$check" -- sh -c 'exit 42'
    expect_status 137 "$check" sh -c 'kill -KILL $$'
    expect_status 127 "$check" no-such-command
    assert_has err 'cannot run no-such-command: No such file'
    expect_status 126 "$check" /etc/passwd
    expect_status 2 "$check" --verbose
}

test_check_passes_on_signals_and_still_reports() {
    need prefix
    local signal
    for signal in TERM USR1 USR2 ALRM; do
        expect_status $((128 + $(kill -l $signal))) env TMPDIR="$PWD" "$check" \
            sh -c "kill -$signal \$PPID; exec sleep 60"
        assert_has err '^No connection was protected'
        assert_equal "$(ls)" $'err\nout'
    done
}

test_check_passes_on_the_hangup_of_its_terminal() {
    need prefix
    expect_status 0 python3 -c '
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execvp("env", ["env", "--default-signal", sys.argv[1], "sh", "-c", "echo running; exec sleep 60"])
seen = b""
while b"running" not in seen:
    seen += os.read(terminal, 4096)
os.close(terminal)
print(os.WEXITSTATUS(os.waitpid(pid, 0)[1]))' "$check"
    assert_equal "$(<out)" 129
}

test_check_cleans_up_when_nobody_reads_its_report() {
    need prefix
    TMPDIR=$PWD "$check" sh -c 'while echo more; do :; done' 2>&1 | grep -q more || true
    assert_equal "$(ls)" ""
}

test_check_names_the_libpq_of_a_connection_that_failed() {
    need prefix
    need_server
    expect_status 2 "$check" "$bindir/psql" -Xc '' "$conninfo dbname=missing"
    assert_has err 'psql reached libpq [0-9.]+ at /.*/libpq\.so.*, but no connection succeeded'
}

test_check_tells_no_libpq_from_no_connection() {
    need prefix
    expect_status 0 "$check" true
    assert_has err ': true made no connection through a shared libpq'
    expect_status 0 "$check" "$bindir/psql" --version
    assert_has err '/psql links libpq, but made no connection'
    expect_status 0 "$check" "$(patchelf --print-interpreter /bin/true)" /bin/true
    assert_has err 'made no connection through a shared libpq'
}

test_check_names_a_static_program_also_behind_a_script() {
    need prefix
    compile_hello gcc -static
    expect_status 3 "$check" ./hello
    assert_has err 'hello is a static program'
    echo '#!/usr/bin/env hello' >script
    chmod +x script
    expect_status 3 env PATH="$PWD:$PATH" "$check" script
    assert_has err "$PWD/hello is a static program"
}

test_check_preloads_the_library_into_a_musl_program() {
    need prefix
    echo '#include <dlfcn.h>
int main(void) { return dlsym(RTLD_DEFAULT, "pgheal_marker") ? 3 : 4; }' | musl-gcc -x c -o marked -
    expect_status 4 ./marked
    expect_status 3 "$check" ./marked
    assert_has err 'marked made no connection through a shared libpq'
}

test_check_names_a_program_of_another_architecture() {
    need prefix
    # e_machine, at this offset, becomes EM_68K.
    cp /bin/true foreign
    printf '\4\0' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
    expect_status 126 "$check" ./foreign
    assert_has err 'foreign is built for another architecture'
}

test_check_names_a_setuid_program() {
    need prefix
    expect_status 0 "${unprivileged[@]}" "$check" su --version
    assert_has err '/su is setuid'
    assert_lacks err 'ld\.so'
}

test_check_warns_of_doubtful_and_ignored_values_and_stays_on() {
    need prefix
    expect_status 0 env PGHEAL_TIMEOUT=30000 "$check"
    assert_has out 'WARNING: a bare number is seconds, so this means 8 hours 20 minutes'
    expect_status 1 env PGHEAL_LOG_LEVEL=chatty "$check"
    assert_has out 'PGHEAL_LOG_LEVEL +BAD VALUE, ignored: accepts warn, info or debug$'
    assert_lacks out 'pgheal is off'
}

test_check_rejects_options_that_make_no_sense() {
    need prefix
    local words
    while read -ra words; do
        expect_status 2 "$check" "${words[@]}"
        assert_has err 'pgheal-check: .*--[a-z]+'
    done <<'END'
--pid
--pid 0
--pid 1,2
--pid 1 --all
--all true
--drill
--seed 1 true
--drill --length soon true
--drill --interval 0 true
END
    expect_status 125 env PGHEAL=off "$check" --drill true
    assert_has err 'no drill while pgheal is off'
}
