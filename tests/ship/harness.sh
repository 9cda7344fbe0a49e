# shellcheck shell=bash disable=SC2154
# Assertions, fixtures that are made on first use, and a server to restart.

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "$*"
    exit "$skip_status"
}

assert_equal() {
    [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

# Usage: assert_has FILE REGEX
assert_has() {
    grep -Eq -- "$2" "$1" || fail "$1 lacks '$2':"$'\n'"$(cat "$1")"
}

assert_lacks() {
    ! grep -E -- "$2" "$1" || fail "$1 should lack '$2'"
}

# Usage: expect_status STATUS COMMAND...; its output goes to the files out and err.
expect_status() {
    local status=0
    "${@:2}" >out 2>err || status=$?
    ((status == $1)) || fail "${*:2} gave $status, not $1:"$'\n'"$(cat out err)"
}

# Usage: need FIXTURE; runs make_FIXTURE once in a run, and fails or skips as it did.
need() {
    local record=$work/fixture-$1 status
    {
        flock 8
        if [[ ! -e $record.status ]]; then
            set +e
            (
                set -e
                "make_$1"
            ) >"$record.output" 2>&1 8>&-
            echo $? >"$record.status"
            set -e
        fi
    } 8>"$record.lock"
    status=$(<"$record.status")
    ((status == 0)) || { cat "$record.output" && exit "$status"; }
}

can_be_root() {
    ((EUID == 0)) || sudo -n true 2>/dev/null
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo -n --preserve-env env "PATH=$PATH" "$@"; fi
}

# Put before a command that must not run as root.
unprivileged=()
((EUID != 0)) || unprivileged=(setpriv --reuid=nobody "--regid=$(id -g nobody)" --clear-groups)

pg_ctl() {
    (cd / && "${unprivileged[@]}" "$bindir/pg_ctl" -s -D "$work/server/data" -l "$work/server/log" "$@")
}

# Usage: create_cluster DIRECTORY [NAME=VALUE...]; the cluster is DIRECTORY/data.
create_cluster() {
    install -d -m 777 "$1"
    env -C / "${@:2}" "${unprivileged[@]}" "$bindir/initdb" -N -A trust -U postgres "$1/data"
    printf '%s\n' "fsync = off" "unix_socket_directories = '$1'" >>"$1/data/postgresql.conf"
}

make_server() {
    # A loopback address of this run's own, so that nobody takes the port during a restart.
    local host=127.$((128 + ($$ >> 16))).$((($$ >> 8) % 256)).$(($$ % 256)) port=6543
    create_cluster "$work/server"
    printf '%s\n' "listen_addresses = '$host'" "port = $port" >>"$work/server/data/postgresql.conf"
    pg_ctl start
    echo "host=$host port=$port user=postgres sslmode=disable" >"$work/conninfo"
}

# Sets conninfo.
need_server() {
    need server
    conninfo=$(<"$work/conninfo")
}

stop_server() {
    [[ ! -e $work/conninfo ]] || pg_ctl stop -m immediate
}

# Usage: psql_through_restart COMMAND...; the command ends in psql. Prints what psql answers
# after the restart, and leaves its stderr in the file err.
psql_through_restart() {
    local answer
    rm -f to_psql from_psql
    mkfifo to_psql from_psql
    "$@" -XAtq "$conninfo" <to_psql >from_psql 2>err &
    exec 5>to_psql 6<from_psql
    echo "SET app.tenant = 'acme'; SELECT 'ready';" >&5
    read -r -t 120 answer <&6 || true
    [[ $answer == ready ]] || fail "psql did not start: $(cat err)"
    pg_ctl restart >&2 5>&- 6<&-
    echo "SHOW app.tenant;" >&5
    exec 5>&-
    cat <&6
    wait $! || echo "exit status $?"
}

assert_heals() {
    need_server
    assert_equal "$(psql_through_restart "$@")" acme
    assert_has err '^pgheal event=healed '
    assert_lacks err 'ld\.so|FATAL'
}

assert_does_not_heal() {
    need_server
    assert_equal "$(psql_through_restart "$@")" "exit status 2"
}
