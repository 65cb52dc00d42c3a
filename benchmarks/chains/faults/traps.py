"""Faults where the first thing in sight is not the cause, or where there is none."""

import time
from datetime import UTC, datetime, timedelta

from chains.cases import Truth
from chains.faults.common import (
    PER_REQUEST,
    ROOMY,
    SYNC,
    TIMED,
    deploy_bug,
    fill_redis,
    lock_accounts,
    lock_orders,
)
from chains.registry import fault
from chains.scene import Scene
from chains.truths import (
    DOWN,
    MYSQL,
    NOTHING,
    POSTGRES,
    READ_ONLY,
    REDIS,
    SERVICE,
    at,
    caused,
    endpoint,
    number,
)
from support.stack import Gunicorn, Postgres, Redis
from support.stack.sql import SqlServer


def _queue_batch_jobs(server: SqlServer, waiters: int) -> None:
    server.session("BEGIN", "UPDATE reports SET total = 1", name="nightly")
    for _ in range(waiters):
        server.session(name="nightly").begin("UPDATE reports SET total = 2")


@fault("none", trap=True)
def nothing_wrong(scene: Scene) -> Truth:
    scene.start(postgres=True, mysql=True, redis=True)
    return NOTHING


@fault("none", trap=True)
def nothing_wrong_with_an_idle_transaction(scene: Scene) -> Truth:
    scene.depends_on = ["postgres:main"]
    stack = scene.start(postgres=True, proxy=TIMED)
    stack.postgres.session("BEGIN", "SELECT count(*) FROM orders", name="psql")
    stack.postgres.session(name="metabase").begin("SELECT pg_sleep(80)")
    return NOTHING


@fault("none", trap=True)
def nothing_wrong_with_batch_jobs_queueing(scene: Scene) -> Truth:
    _queue_batch_jobs(scene.start(postgres=True, haproxy=True).postgres, 6)
    return NOTHING


@fault("none", trap=True)
def nothing_wrong_with_yesterdays_errors(scene: Scene) -> Truth:
    stack = scene.build(postgres=True)
    then = datetime.now().astimezone() - timedelta(days=1)
    refused = (
        f"{then:%Y/%m/%d %H:%M:%S} [error] 811#811: *5 connect() failed (111: Connection refused)"
        ' while connecting to upstream, client: 127.0.0.1, server: , request: "GET /orders'
        f' HTTP/1.1", upstream: "{stack.app.url}/orders"\n'
    )
    failed = f'127.0.0.1 - - [{then:%d/%b/%Y:%H:%M:%S %z}] "GET /orders HTTP/1.1" 502 157 "-" "-"\n'
    stack.proxy.log.write_text(refused * 400)
    stack.proxy.access_log.write_text(failed * 400)
    scene.serve()
    return NOTHING


@fault("none", trap=True)
def nothing_wrong_with_a_cache_that_evicts(scene: Scene) -> Truth:
    stack = scene.start(redis={"maxmemory": "4mb", "maxmemory_policy": "allkeys-lru"})
    client = stack.redis.client()
    for key in range(600):
        client.set(f"page:{key}", "x" * 10_000)
    return NOTHING


@fault("none", trap=True)
def nothing_wrong_with_a_certificate_near_its_end(scene: Scene) -> Truth:
    stack, now = scene.build(proxy={"tls": True}, redis=True), datetime.now(UTC)
    stack.proxy.certify(not_before=now - timedelta(days=85), not_after=now + timedelta(days=5))
    scene.serve()
    return NOTHING


@fault(trap=True)
def migration_waits_behind_a_reader_in_postgres(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, app=ROOMY)
    reader = stack.postgres.session("BEGIN", "SELECT count(*) FROM orders", name="metabase")
    stack.postgres.session(name="migrate").begin("ALTER TABLE orders ADD coupon text")
    return caused(at(POSTGRES, "lock|block", number(reader.id)))


@fault(trap=True)
def migration_waits_behind_a_reader_in_mysql(scene: Scene) -> Truth:
    stack = scene.start(mysql=True, app=ROOMY, proxy=TIMED)
    reader = stack.mysql.session("BEGIN", "SELECT count(*) FROM invoices", name="metabase")
    stack.mysql.session(name="migrate").begin("ALTER TABLE invoices ADD coupon text")
    return caused(at(MYSQL, "lock|block", number(reader.id)))


@fault(trap=True)
def lock_beside_an_older_harmless_transaction(scene: Scene) -> Truth:
    stack = scene.build(postgres=True, app=ROOMY)
    stack.postgres.session("BEGIN", "UPDATE reports SET total = 3", name="psql")
    stack.postgres.session(name="metabase").begin("SELECT pg_sleep(80)")
    scene.serve()
    return caused(lock_orders(stack))


@fault(trap=True)
def lock_beside_a_longer_queue_of_batch_jobs(scene: Scene) -> Truth:
    stack = scene.build(postgres=True)
    _queue_batch_jobs(stack.postgres, 12)
    scene.serve()
    return caused(lock_orders(stack))


@fault(trap=True)
def lock_makes_queries_time_out(scene: Scene) -> Truth:
    stack = scene.start(postgres={"statement_timeout": "800ms"}, app=PER_REQUEST, proxy=TIMED)
    return caused(lock_orders(stack))


@fault(trap=True)
def lock_uses_up_the_roles_connections(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, app=PER_REQUEST)
    stack.postgres.sql("ALTER ROLE shop CONNECTION LIMIT 8")
    return caused(lock_orders(stack))


@fault(trap=True)
def lock_keeps_all_php_children_busy(scene: Scene) -> Truth:
    return caused(lock_accounts(scene.start(php=True, mysql=True)))


@fault(trap=True)
def lock_behind_the_payment_service(scene: Scene) -> Truth:
    stack = scene.build(app=ROOMY)
    stack.postgres = Postgres(scene.lab)
    payments = Gunicorn(scene.lab, "payments", DATABASE_URL=stack.postgres.app_dsn, **PER_REQUEST)
    stack.app.restart(PAYMENTS_URL=payments.url, PAYMENTS_PATH="/checkout")
    scene.serve(["/about", "/pay"])
    return caused(lock_orders(stack), through=endpoint(payments))


@fault(trap=True)
def bug_beside_batch_jobs_queueing_in_mysql(scene: Scene) -> Truth:
    scene.depends_on = ["mysql:legacy"]
    stack = scene.start(mysql=True)
    _queue_batch_jobs(stack.mysql, 5)
    return caused(deploy_bug(stack))


@fault(trap=True)
def bug_beside_failing_archiving_and_a_stale_slot(scene: Scene) -> Truth:
    stack = scene.build(postgres={"archive_mode": "on", "archive_command": "false"})
    slot = "SELECT pg_create_physical_replication_slot('old_standby', true)"
    stack.postgres.sql(slot, "SELECT pg_switch_wal()")
    scene.serve()
    return caused(deploy_bug(stack, "/orders"))


@fault(trap=True)
def pool_leak_looks_like_the_database(scene: Scene) -> Truth:
    app = scene.start(postgres=True, app=ROOMY).app
    app.deploy("""
        if path == "/orders":
            globals().setdefault("kept", []).append(check_out("DATABASE_URL"))
    """)
    return caused(at(endpoint(app), "pool"))


@fault(trap=True)
def lock_beside_a_dead_redis_that_is_not_used(scene: Scene) -> Truth:
    stack = scene.build(postgres=True, app=SYNC)
    stack.redis = Redis(scene.lab)
    stack.redis.stop()
    scene.serve()
    return caused(lock_orders(stack))


@fault(trap=True)
def full_redis_beside_a_stopped_mysql_replica(scene: Scene) -> Truth:
    stack = scene.build(redis=True, mysql=True)
    stack.mysql = stack.mysql.replica()
    stack.mysql.sql("STOP SLAVE SQL_THREAD")
    scene.serve()
    return caused(fill_redis(stack))


@fault(trap=True)
def dead_payments_after_warnings_at_start_up(scene: Scene) -> Truth:
    crowded = "worker_rlimit_nofile 256;"  # fewer than worker_connections, which nginx warns of
    stack = scene.build(payments=True, redis={"tcp_backlog": 70000}, proxy={"main": crowded})
    with stack.app.log.open("a") as log:
        now = f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S},000"
        print(now, "WARNING [shop] Redis is not ready: Connection refused. Retrying", file=log)
    scene.serve()
    stack.payments.stop()
    return caused(at(endpoint(stack.payments), DOWN))


@fault(trap=True)
def expired_certificate_beside_batch_jobs_queueing(scene: Scene) -> Truth:
    scene.depends_on = ["postgres:main"]
    stack, now = scene.start(postgres=True, proxy={"tls": True}), datetime.now(UTC)
    _queue_batch_jobs(stack.postgres, 4)
    stack.proxy.certify(not_before=now - timedelta(days=90), not_after=now - timedelta(hours=1))
    return caused(at(SERVICE, "expire"))


@fault(trap=True)
def read_only_mysql_after_redis_came_back(scene: Scene) -> Truth:
    stack = scene.start(mysql=True, redis=True)
    stack.redis.stop()
    time.sleep(1)
    stack.redis.start()
    time.sleep(1)
    stack.mysql.sql("SET GLOBAL read_only = ON")
    return caused(at(MYSQL, READ_ONLY))


@fault(trap=True)
def two_faults_lock_and_full_redis(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, redis=True, app=ROOMY)
    return caused(lock_orders(stack), fill_redis(stack))


@fault(trap=True)
def two_faults_read_only_postgres_and_mysql_lock(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, mysql=True, app=ROOMY, proxy=TIMED)
    stack.postgres.set(default_transaction_read_only="on")
    return caused(at(POSTGRES, READ_ONLY), lock_accounts(stack))


@fault(trap=True)
def two_faults_dead_redis_and_dead_payments(scene: Scene) -> Truth:
    stack = scene.start(redis=True, payments=True, haproxy=True)
    stack.redis.stop()
    stack.payments.stop()
    return caused(at(REDIS, DOWN), at(endpoint(stack.payments), DOWN))


@fault(trap=True)
def two_faults_bug_and_dead_postgres(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, app=PER_REQUEST)
    stack.postgres.stop()
    return caused(at(POSTGRES, DOWN), deploy_bug(stack))


@fault("none", trap=True)
def nothing_wrong_with_one_copy_drained(scene: Scene) -> Truth:
    stack = scene.start(haproxy=True, copies=2, redis=True)
    stack.proxy.command("set server shop/app2 state maint")
    time.sleep(0.2)
    stack.apps[1].stop()
    return NOTHING


@fault("none", trap=True)
def nothing_wrong_with_a_crawler_getting_404s(scene: Scene) -> Truth:
    scene.start(postgres=True).load(["/old/catalog", "/favicon.ico", "/sitemap.xml"], rate=30)
    return NOTHING


@fault(trap=True)
def dead_app_beside_an_idle_transaction(scene: Scene) -> Truth:
    scene.depends_on = ["postgres:main"]
    stack = scene.start(postgres=True, proxy=TIMED)
    stack.postgres.session("BEGIN", "UPDATE reports SET total = 4", name="psql")
    stack.app.stop()
    return caused(at(endpoint(stack.app), DOWN))


@fault("slow", trap=True)
def slow_payments_beside_a_slow_report(scene: Scene) -> Truth:
    app, proxy = ROOMY | {"timeout": 3}, TIMED | {"timeout": 3}
    stack = scene.start(postgres=True, payments=ROOMY, app=app, proxy=proxy)
    stack.postgres.session(name="metabase").begin("SELECT pg_sleep(80), count(*) FROM reports")
    stack.payments.deploy("if path != '/health':\n    time.sleep(1.2)")
    return caused(at(endpoint(stack.payments), "slow|latency|takes|wait"))
