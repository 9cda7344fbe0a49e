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
    expect_status 0 env PGHEAL_LOG=relative "$check" true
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
    assert_has err '^1 connection not protected: replication$'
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

test_check_passes_on_a_request_to_stop_and_still_reports() {
    need prefix
    # shellcheck disable=SC2016
    expect_status 143 "$check" sh -c 'kill -TERM $PPID; exec sleep 60'
    assert_has err '^No connection was protected'
}

test_check_tells_no_libpq_from_no_connection() {
    need prefix
    expect_status 0 "$check" true
    assert_has err ': true made no connection through a shared libpq'
    expect_status 0 "$check" "$bindir/psql" --version
    assert_has err '/psql links libpq, but made no connection'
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

test_check_names_a_musl_program_and_lets_it_run() {
    need prefix
    compile_hello musl-gcc
    expect_status 3 "$check" ./hello
    assert_equal "$(<out)" hello
    assert_has err 'hello is built for musl'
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
