"""Faults of the host, of which a database is only the victim."""

import os
import re
from contextlib import suppress
from pathlib import Path

from chains.cases import Culprit, Truth
from chains.faults.common import ROOMY, TIMED
from chains.registry import fault
from chains.scene import Scene
from chains.truths import HOST, POSTGRES, REDIS, at, caused, number


def _fill(disk: Path, name: str) -> Culprit:
    with suppress(OSError), open(disk / name, "wb", buffering=0) as file:
        for _ in range(2000):
            file.write(b"x" * 65536)
    return at(HOST, "disk|space|full|file", f"{re.escape(str(disk))}|{re.escape(name)}")


@fault()
def host_disk_full_under_postgres(scene: Scene) -> Truth:
    disk = scene.lab.tmpfs("size=96m,mode=755", "volume")
    scene.start(postgres={"disk": disk})
    return caused(_fill(disk, "backup.sql"), through=POSTGRES)


@fault()
def host_disk_full_under_redis(scene: Scene) -> Truth:
    disk = scene.lab.tmpfs("size=24m,mode=755", "volume")
    server = scene.start(redis={"disk": disk}).redis
    culprit = _fill(disk, "debug.log")
    server.command("BGSAVE")
    return caused(culprit, through=REDIS)


@fault(trap=True, alone=True)
def host_cpu_hog_starves_postgres(scene: Scene) -> Truth:
    stack = scene.build(postgres=True, app=ROOMY | {"pool": 1}, proxy=TIMED)
    stack.app.deploy("""
        if path == "/products":
            with transaction("DATABASE_URL") as cursor:
                cursor.execute("SELECT count(DISTINCT visitor || name) FROM visits, products")
    """)
    scene.serve()
    hog = scene.lab.python(
        """
        import hashlib, threading
        def work():
            while True:
                hashlib.pbkdf2_hmac("sha256", b"", b"", 10**6)
        for _ in range(2 * len(os.sched_getaffinity(0))):
            threading.Thread(target=work).start()
        """,
        name="transcode",
    )
    # The database yields to the hog, so that one hog is enough and the machine stays usable.
    for pid in (stack.postgres.pid, *stack.postgres.children()):
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, pid, 19)
            Path(f"/proc/{pid}/autogroup").write_text("19")
    return caused(at(HOST, "cpu", f"{number(hog.pid)}|transcode"), through=POSTGRES)
