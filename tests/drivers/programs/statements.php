<?php
// statements.php DRIVER PORT   See ../driver.h for what these programs read and print.

[, $driver, $port] = $argv;
$conninfo = "host=127.0.0.1 port=$port user=postgres dbname=postgres";

if ($driver === 'pgsql') {
    $connection = pg_connect($conninfo);
    $run = function (string $sql) use ($connection): array {
        $result = @pg_query($connection, $sql);
        if (!$result) {
            throw new RuntimeException(pg_last_error($connection));
        }
        return array_column(pg_fetch_all($result, PGSQL_NUM), 0);
    };
} else {
    // A persistent connection is taken from the pool for each statement, as for each web request.
    $own = $driver === 'pdo' ? new PDO("pgsql:$conninfo") : null;
    $run = function (string $sql) use ($own, $conninfo): array {
        $connection = $own ?? new PDO("pgsql:$conninfo", options: [PDO::ATTR_PERSISTENT => true]);
        // "add WHO [SEQUENCE]" inserts a row, and prints its lastInsertId.
        if (preg_match('/^add (\w+) ?(\w+)?/', $sql, $words)) {
            $connection->prepare('INSERT INTO u (who) VALUES (?)')->execute([$words[1]]);
            return [$connection->lastInsertId($words[2] ?? null)];
        }
        $statement = $connection->query($sql);
        return $statement->columnCount() ? $statement->fetchAll(PDO::FETCH_COLUMN) : [];
    };
}

while ($sql = fgets(STDIN)) {
    try {
        echo implode("\n", [...$run($sql), 'ok']), "\n";
    } catch (RuntimeException $error) {
        fwrite(STDERR, $error->getMessage() . "\n");
        echo "error\n";
    }
}
