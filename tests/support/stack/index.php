<?php
// The shop's PHP pages. An uncaught error is logged and answered with 500.

function database() {
    $url = parse_url(getenv('MYSQL_URL'));
    return new mysqli($url['host'], $url['user'], $url['pass'], 'shop', $url['port']);
}

$path = parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH);
$account = rand(1, 20);
if (file_exists(__DIR__ . '/middleware.php')) {
    require __DIR__ . '/middleware.php';
}
if ($path == '/invoices') {
    database()->query("SELECT id FROM invoices WHERE account = $account LIMIT 10");
} elseif ($path == '/invoices/new') {
    $database = database();
    $database->begin_transaction();
    $database->query("UPDATE accounts SET balance = balance - 1 WHERE id = $account");
    $database->query("INSERT INTO invoices (account, email) VALUES ($account, 'bo@example.com')");
    $database->commit();
} elseif ($path == '/pay') {
    if (file_get_contents(getenv('PAYMENTS_URL') . '/about') === false) {
        throw new RuntimeException('The payment failed');
    }
} elseif ($path != '/health' && $path != '/about') {
    http_response_code(404);
}
echo "ok\n";
