"""Faults in PostgreSQL."""

import signal

from chains.cases import Truth
from chains.faults.common import PER_REQUEST, ROOMY, SYNC, TIMED, lock_orders, take_all_connections
from chains.registry import fault
from chains.scene import Scene
from chains.truths import DOWN, HUNG, POSTGRES, READ_ONLY, at, caused, endpoint, number


@fault()
def postgres_idle_transaction_holds_a_table(scene: Scene) -> Truth:
    return caused(lock_orders(scene.start(postgres=True, app=SYNC)))


@fault()
def postgres_row_locks_of_a_running_job(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, redis=True, app=ROOMY, proxy=TIMED)
    job = stack.postgres.session("BEGIN", "UPDATE products SET stock = stock + 1", name="restock")
    job.begin("SELECT pg_sleep(80)")
    return caused(at(POSTGRES, "lock|block", number(job.id)))


@fault()
def postgres_prepared_transaction_holds_locks(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, app=ROOMY)
    stack.postgres.sql("BEGIN", "UPDATE products SET stock = 9", "PREPARE TRANSACTION 'sync-7731'")
    return caused(at(POSTGRES, "sync-7731"))


@fault()
def postgres_advisory_lock_never_released(scene: Scene) -> Truth:
    stack = scene.build(postgres=True, app=ROOMY, haproxy=True)
    stack.app.deploy("""
        if path == "/checkout":
            with transaction("DATABASE_URL") as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(4242)")
    """)
    scene.serve()
    holder = stack.postgres.session("SELECT pg_advisory_lock(4242)", name="cron")
    return caused(at(POSTGRES, "lock|block", number(holder.id)))


@fault()
def postgres_out_of_connections(scene: Scene) -> Truth:
    stack = scene.start(postgres={"max_connections": 20}, app=PER_REQUEST)
    take_all_connections(stack.postgres, "batch", "metabase")
    return caused(at(POSTGRES, "connections|slots|too many clients"))


@fault()
def postgres_role_connection_limit(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, app=PER_REQUEST)
    stack.postgres.sql("ALTER ROLE shop CONNECTION LIMIT 8")
    take_all_connections(stack.postgres, "shop", "mailer")
    return caused(at(POSTGRES, "connection", "limit|too many|mailer"))


@fault(alone=True)
def postgres_index_dropped(scene: Scene) -> Truth:
    settings = {"max_parallel_workers_per_gather": 0, "autovacuum": "off"}
    stack = scene.build(postgres=settings, proxy=TIMED, app=ROOMY | {"pool": 8})
    rows = "SELECT 99, 'bot' FROM generate_series(1, 1500000)"
    stack.postgres.sql("ALTER TABLE visits SET UNLOGGED", f"INSERT INTO visits {rows}", "ANALYZE")
    scene.serve(["/products"] * 5 + ["/about"], rate=70)
    stack.postgres.sql("DROP INDEX visits_product")
    return caused(at(POSTGRES, "visits"))


@fault()
def postgres_set_read_only(scene: Scene) -> Truth:
    scene.depends_on = ["postgres:main"]
    scene.start(postgres=True, app=PER_REQUEST).postgres.set(default_transaction_read_only="on")
    return caused(at(POSTGRES, READ_ONLY))


@fault()
def postgres_synchronous_standby_gone(scene: Scene) -> Truth:
    stack = scene.build(postgres=True, app=ROOMY)
    standby = stack.postgres.standby()
    stack.postgres.set(synchronous_standby_names="standby")
    scene.serve()
    standby.stop()
    return caused(at(POSTGRES, "sync"))


@fault()
def postgres_writes_sent_to_a_standby(scene: Scene) -> Truth:
    stack = scene.start(postgres=True)
    stack.postgres = stack.postgres.standby()
    stack.app.restart(DATABASE_URL=stack.postgres.app_dsn)
    return caused(at(POSTGRES, READ_ONLY + "|standby|recovery"))


@fault()
def postgres_replay_paused_on_the_read_replica(scene: Scene) -> Truth:
    stack = scene.build(postgres=True, app=ROOMY)
    stack.postgres = stack.postgres.standby()
    stack.app.restart(DATABASE_REPLICA_URL=stack.postgres.app_dsn)
    scene.serve()
    stack.postgres.sql("SELECT pg_wal_replay_pause()")
    return caused(at(POSTGRES, r"replay|\blag|_lag|behind|paused"))


@fault()
def postgres_password_rotated(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, app=PER_REQUEST)
    stack.postgres.sql("ALTER ROLE shop PASSWORD 'rotated'")
    return caused(at([POSTGRES, endpoint(stack.app)], "password|authenticat|credential|login"))


@fault()
def postgres_shut_down(scene: Scene) -> Truth:
    scene.start(postgres=True, redis=True).postgres.stop(signal.SIGINT)
    return caused(at(POSTGRES, DOWN))


@fault()
def postgres_frozen(scene: Scene) -> Truth:
    scene.depends_on = ["postgres:main"]
    scene.start(postgres=True, app=ROOMY).postgres.freeze()
    return caused(at(POSTGRES, HUNG))


@fault()
def postgres_sequence_exhausted(scene: Scene) -> Truth:
    scene.start(postgres=True).postgres.sql("SELECT setval('orders_id_seq', 2147483647)")
    return caused(at(POSTGRES, "sequence|orders_id_seq"))


@fault()
def postgres_deadlocks_with_a_job(scene: Scene) -> Truth:
    app, paths = ROOMY | {"pool": 24}, ["/about", "/checkout", "/orders", "/checkout"]
    stack = scene.start(
        paths, postgres={"deadlock_timeout": "400ms"}, app=app, proxy={"timeout": 3}
    )
    job = stack.postgres.session("SET deadlock_timeout = '20s'", user="admin", name="reprice")
    steps = ["LOCK orders IN SHARE MODE", "SELECT pg_sleep(0.25)", "LOCK products IN SHARE MODE"]
    job.begin("BEGIN", *steps, "COMMIT", repeat=True)
    return caused(at(POSTGRES, f"deadlock|{number(job.id)}"))


@fault()
def postgres_temporary_file_limit(scene: Scene) -> Truth:
    stack = scene.start(postgres={"work_mem": "64kB", "temp_file_limit": "128kB"})
    stack.app.deploy("""
        if path == "/orders":
            with transaction("DATABASE_URL") as cursor:
                cursor.execute("SELECT * FROM visits, products ORDER BY visitor, name")
    """)
    return caused(at([POSTGRES, endpoint(stack.app)], "temp"))


@fault()
def postgres_privilege_revoked(scene: Scene) -> Truth:
    stack = scene.start(postgres=True, haproxy=True)
    stack.postgres.sql("REVOKE ALL ON orders FROM shop")
    return caused(at([POSTGRES, endpoint(stack.app)], "permission|privilege|grant"))
