<?php
// loops.php PORT   pg_send_query and stream_select. See ../loops.c for what it reads and prints.

$conninfo = "host=127.0.0.1 port=$argv[1] user=postgres dbname=postgres";
$connection = $deadline = null;
$state = 'idle';

while (true) {
    if ($state === 'running' && (!pg_consume_input($connection) || !pg_connection_busy($connection))) {
        $failed = false;
        while ($result = pg_get_result($connection)) {
            $failed = $failed || pg_result_status($result) === PGSQL_FATAL_ERROR;
        }
        echo $failed ? "error\n" : "ok\n";
        [$state, $deadline] = ['idle', null];
    }
    if ($deadline && microtime(true) >= $deadline) {
        pg_cancel_query($connection);
        pg_close($connection);
        [$connection, $state, $deadline] = [null, 'idle', null];
        echo "timeout\n";
    }

    [$readers, $writers, $others] = [['input' => STDIN], [], null];
    if ($state === PGSQL_POLLING_WRITING) {
        $writers['socket'] = pg_socket($connection);
    } elseif ($state !== 'idle') {
        $readers['socket'] = pg_socket($connection);
    }
    $microseconds = $deadline ? max(0, (int) (($deadline - microtime(true)) * 1e6)) : null;
    stream_select($readers, $writers, $others, $deadline ? 0 : null, $microseconds);

    if (is_int($state) && (isset($readers['socket']) || $writers)) {
        $state = pg_connect_poll($connection);
        if ($state === PGSQL_POLLING_OK || $state === PGSQL_POLLING_FAILED) {
            echo $state === PGSQL_POLLING_OK ? "ok\n" : "error\n";
            $state = 'idle';
        }
    }
    if (!isset($readers['input'])) {
        continue;
    }
    $line = fgets(STDIN);
    if ($line === false) {
        break;
    } elseif ($line === "ping\n") {
        echo "pong\n";
    } elseif ($line === "connect\n") {
        $connection && pg_close($connection);
        $connection = pg_connect($conninfo, PGSQL_CONNECT_FORCE_NEW | PGSQL_CONNECT_ASYNC);
        $state = PGSQL_POLLING_WRITING;
    } else {
        $deadline = str_starts_with($line, 'hurry ') ? microtime(true) + 0.2 : null;
        pg_send_query($connection, $deadline ? substr($line, 6) : $line);
        $state = 'running';
    }
}
