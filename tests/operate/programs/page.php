<?php
// Each request runs the SQL in its query string on the worker's connection.

try {
    $connection = new PDO("pgsql:{$_SERVER['SITE_CONNINFO']}", options: [PDO::ATTR_PERSISTENT => true]);
    $connection->exec(rawurldecode($_SERVER['QUERY_STRING']));
    $outcome = 'ok';
} catch (PDOException) {
    $outcome = 'error';
}
echo 'worker ', getmypid(), " $outcome";
