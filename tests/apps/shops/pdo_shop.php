<?php

// The shop in PDO. The persistent set-up also makes each order one transaction.

function run(PDO $database, string $sql, array $parameters): array
{
    $statement = $database->prepare($sql);
    $statement->execute($parameters);
    return $statement->fetchAll();
}

function shop(string $kind, int $customer, int $token): int
{
    $persistent = getenv('SHOP_SETUP') === 'pdo-persistent';
    $database = new PDO('pgsql:', options: [PDO::ATTR_PERSISTENT => $persistent]);
    run($database, 'SELECT * FROM customers WHERE id = ?', [$customer]);
    if ($kind === 'read') {
        $latest = 'SELECT * FROM orders WHERE customer_id = ? ORDER BY id DESC LIMIT 5';
        return count(run($database, $latest, [$customer]));
    }
    if ($persistent) {
        $database->beginTransaction();
    }
    run($database, 'INSERT INTO orders (customer_id, token) VALUES (?, ?)', [$customer, $token]);
    $order = $database->lastInsertId();
    usleep(10000);
    for ($line = 0; $line < 2; $line++) {
        run($database, 'INSERT INTO lines (order_id, token) VALUES (?, ?)', [$order, $token]);
    }
    run($database, 'UPDATE customers SET order_count = order_count + 1 WHERE id = ?', [$customer]);
    if ($persistent) {
        $database->commit();
    }
    return $order;
}

try {
    echo 'ok ' . shop($_GET['kind'], $_GET['customer'], $_GET['token']);
} catch (Throwable $error) {
    http_response_code(500);
    echo $error->getMessage();
}
