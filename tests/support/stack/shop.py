"""An ordinary WSGI shop, which knows nothing of tests. Its environment configures it."""

import logging
import os
import queue
import random
import runpy
import time
import urllib.request
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

logging.basicConfig(level="INFO", format="%(asctime)s %(levelname)s [%(name)s] %(message)s")
log = logging.getLogger("shop")
POOL_SIZE = int(os.environ.get("POOL_SIZE", 0))
TIMEOUT = float(os.environ.get("TIMEOUT", 0.5))
MIDDLEWARE = Path(__file__).with_name("middleware.py")

if "DATABASE_URL" in os.environ:
    import psycopg
if "MYSQL_URL" in os.environ:
    import pymysql
if "REDIS_URL" in os.environ:
    import redis


class PoolTimeout(Exception):
    pass


def connect(url):
    if url.startswith("postgres"):
        return psycopg.connect(url, application_name="shop", connect_timeout=2)
    parts = urlsplit(url)
    login = {"user": parts.username, "password": parts.password, "database": "shop"}
    return pymysql.connect(host=parts.hostname, port=parts.port, ssl_disabled=True, **login)


POOLS = {name: queue.LifoQueue() for name in os.environ if name.endswith("_URL")}
for pool in POOLS.values():
    for _ in range(POOL_SIZE):
        pool.put(None)


def check_out(name):
    try:
        connection = POOLS[name].get(timeout=TIMEOUT) if POOL_SIZE else None
    except queue.Empty:
        raise PoolTimeout(f"couldn't get a connection after {TIMEOUT:.2f} sec") from None
    try:
        return connection or connect(os.environ[name])
    except Exception:
        check_in(name, None)
        raise


def check_in(name, connection):
    if POOL_SIZE:
        POOLS[name].put(connection)
    elif connection:
        connection.close()


@contextmanager
def transaction(name):
    connection = check_out(name)
    try:
        yield connection.cursor()
        connection.commit()
    except Exception:
        with suppress(Exception):
            connection.close()
        connection = None
        raise
    finally:
        check_in(name, connection)


def read_back(replica, table, id):
    """The page after a write is read from the replica, if there is one."""
    deadline = time.monotonic() + TIMEOUT
    while replica in os.environ:
        with transaction(replica) as cursor:
            cursor.execute(f"SELECT id FROM {table} WHERE id = %s", [id])
            if cursor.fetchone():
                return
        if time.monotonic() > deadline:
            raise LookupError(f"{table} has no row {id}")
        time.sleep(0.05)


@cache
def sessions():
    return redis.Redis.from_url(os.environ["REDIS_URL"], socket_timeout=TIMEOUT, protocol=2)


def products(item):
    with transaction("DATABASE_URL") as cursor:
        cursor.execute("SELECT name, stock FROM products WHERE id = %s", [item])
        cursor.execute("SELECT count(*) FROM visits WHERE product = %s", [item])


def orders(item):
    with transaction("DATABASE_URL") as cursor:
        cursor.execute("SELECT id FROM orders WHERE product = %s LIMIT 10", [item])


def checkout(item):
    with transaction("DATABASE_URL") as cursor:
        cursor.execute("UPDATE products SET stock = stock - 1 WHERE id = %s", [item])
        cursor.execute(
            "INSERT INTO orders (product, email, note) VALUES (%s, %s, %s) RETURNING id",
            [item, "bo@example.com", os.urandom(2500).hex()],
        )
        (order,) = cursor.fetchone()
    read_back("DATABASE_REPLICA_URL", "orders", order)


def invoices(item):
    with transaction("MYSQL_URL") as cursor:
        cursor.execute("SELECT id FROM invoices WHERE account = %s LIMIT 10", [item])


def new_invoice(item):
    with transaction("MYSQL_URL") as cursor:
        cursor.execute("UPDATE accounts SET balance = balance - 1 WHERE id = %s", [item])
        cursor.execute(
            "INSERT INTO invoices (account, email) VALUES (%s, %s)", [item, "bo@example.com"]
        )
    read_back("MYSQL_REPLICA_URL", "invoices", cursor.lastrowid)


def pay(item):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = os.environ["PAYMENTS_URL"] + os.environ.get("PAYMENTS_PATH", "/about")
    try:
        direct.open(url, timeout=TIMEOUT).close()
    except OSError as error:
        raise ConnectionError(f"GET {url} failed: {error}") from error


ROUTES = {
    "/health": lambda item: None,
    "/about": lambda item: None,
    "/products": products,
    "/orders": orders,
    "/checkout": checkout,
    "/invoices": invoices,
    "/invoices/new": new_invoice,
    "/cart": lambda item: sessions().get(f"cart:{item}"),
    "/cart/add": lambda item: sessions().set(f"cart:{item}", "x" * 200, ex=600),
    "/pay": pay,
}


@cache
def middleware(version):
    return runpy.run_path(str(MIDDLEWARE), globals())["before"]


def application(environ, start_response):
    path, status = environ["PATH_INFO"], "200 OK"
    try:
        if MIDDLEWARE.exists():
            middleware(MIDDLEWARE.stat().st_mtime_ns)(path)
        if path in ROUTES:
            ROUTES[path](random.randint(1, 20))
        else:
            status = "404 Not Found"
    except Exception:
        log.exception("Exception on %s [%s]", path, environ["REQUEST_METHOD"])
        status = "500 Internal Server Error"
    start_response(status, [("Content-Type", "text/plain"), ("Content-Length", str(len(status)))])
    return [status.encode()]
