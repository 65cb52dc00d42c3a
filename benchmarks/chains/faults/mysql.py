"""Faults in MariaDB."""

from chains.cases import Truth
from chains.faults.common import PER_REQUEST, ROOMY, TIMED, lock_accounts, take_all_connections
from chains.registry import fault
from chains.scene import Scene
from chains.truths import DOWN, MYSQL, READ_ONLY, at, caused, number


@fault()
def mysql_idle_transaction_holds_rows(scene: Scene) -> Truth:
    return caused(lock_accounts(scene.start(mysql=True, app=ROOMY)))


@fault()
def mysql_backup_holds_the_global_read_lock(scene: Scene) -> Truth:
    stack = scene.start(mysql=True, haproxy=True, app=ROOMY)
    backup = stack.mysql.session("FLUSH TABLES WITH READ LOCK", user="admin", name="mysqldump")
    return caused(at(MYSQL, "lock|block", number(backup.id)))


@fault()
def mysql_table_left_locked(scene: Scene) -> Truth:
    scene.depends_on = ["mysql:legacy"]
    holder = scene.start(mysql=True, postgres=True).mysql.session("LOCK TABLES invoices WRITE")
    return caused(at(MYSQL, "lock|block", number(holder.id)))


@fault()
def mysql_out_of_connections(scene: Scene) -> Truth:
    stack = scene.start(mysql={"max_connections": 15}, app=PER_REQUEST)
    take_all_connections(stack.mysql, "batch", "exporter")
    return caused(at(MYSQL, "connections"))


@fault()
def mysql_left_read_only(scene: Scene) -> Truth:
    scene.start(mysql=True, php=True).mysql.sql("SET GLOBAL read_only = ON")
    return caused(at(MYSQL, READ_ONLY))


@fault()
def mysql_killed(scene: Scene) -> Truth:
    scene.start(mysql=True, redis=True, app=PER_REQUEST).mysql.stop()
    return caused(at(MYSQL, DOWN))


@fault()
def mysql_replication_stopped_by_an_error(scene: Scene) -> Truth:
    stack = scene.build(mysql=True, app=ROOMY)
    primary, stack.mysql = stack.mysql, stack.mysql.replica()
    stack.app.restart(MYSQL_REPLICA_URL=stack.mysql.app_dsn)
    scene.serve()
    for server in (stack.mysql, primary):
        server.sql("INSERT INTO reports VALUES (77, 0)")
    return caused(at(MYSQL, "replica|slave"))


@fault("slow")
def mysql_slow_query(scene: Scene) -> Truth:
    stack = scene.start(mysql=True, app=ROOMY | {"pool": 16}, proxy=TIMED | {"timeout": 3})
    # SLEEP stands for a scan of a table too large to make here.
    stack.app.deploy("""
        if path == "/invoices":
            with transaction("MYSQL_URL") as cursor:
                cursor.execute("SELECT sum(total) FROM reports WHERE SLEEP(0.06) = total")
    """)
    return caused(at(MYSQL, "reports"))
