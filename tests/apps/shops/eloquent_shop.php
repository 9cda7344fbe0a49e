<?php

// The shop in Eloquent, Laravel's database layer.

use Illuminate\Database\Capsule\Manager;
use Illuminate\Database\Eloquent\Model;

require 'Illuminate/Database/autoload.php';

class Record extends Model
{
    public $timestamps = false;
    protected $guarded = [];
}

class Customer extends Record
{
}

class Order extends Record
{
}

class Line extends Record
{
}

function shop(string $kind, int $customerId, int $token): int
{
    $customer = Customer::findOrFail($customerId);
    if ($kind === 'read') {
        return Order::where('customer_id', $customer->id)->latest('id')->take(5)->get()->count();
    }
    return Manager::connection()->transaction(function () use ($customer, $token) {
        $order = Order::create(['customer_id' => $customer->id, 'token' => $token]);
        usleep(10000);
        for ($line = 0; $line < 2; $line++) {
            Line::create(['order_id' => $order->id, 'token' => $token]);
        }
        $customer->increment('order_count');
        return $order->id;
    });
}

$manager = new Manager();
$manager->addConnection([
    'driver' => 'pgsql',
    'database' => getenv('PGDATABASE'),
    'charset' => 'utf8',
    'schema' => getenv('PGUSER'),
]);
$manager->setAsGlobal();
$manager->bootEloquent();

try {
    echo 'ok ' . shop($_GET['kind'], $_GET['customer'], $_GET['token']);
} catch (Throwable $error) {
    http_response_code(500);
    echo $error->getMessage();
}
