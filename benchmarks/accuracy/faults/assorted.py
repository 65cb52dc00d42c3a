"""Faults of every kind, written by a model that had not read the diagnosis's code."""

import os
import signal
import time

from accuracy import fixtures, workloads
from accuracy.cases import CANT_TELL, Truth, caused_by
from accuracy.lab import CPUS, LOGS, MIB, SRV, Lab
from accuracy.registry import fault


def _fill_redis(lab: Lab, port: int, mebibytes: int) -> None:
    lab.until(lambda: fixtures.answers(port))
    commands = "".join(f"SETRANGE page:{number} {MIB} x\n" for number in range(mebibytes))
    lab.call("redis-cli", "-p", port, stdin=commands)


@fault("cpu")
def accept_loop_spins_at_its_fd_limit(lab: Lab) -> Truth:
    port, limit = lab.port(), lab.random.choice([128, 256, 512])
    server = lab.run(workloads.accept_without_backoff, port, limit)
    for _ in range(3):
        lab.run(workloads.call, port, limit // 3 + 10, 100, True)
    return caused_by("cpu_hog fd_limit", pid=server.pid)


@fault("cpu", trap=True)
def jvm_restarted_without_a_pause(lab: Lab) -> Truth:
    """No JVM lives for long, so the steadiest user of CPU is a bystander."""
    lab.need("java")
    name = lab.name()
    (source := SRV / "Main.java").write_text(
        "class Main { public static void main(String[] a) {\n"
        'throw new IllegalStateException("DATABASE_URL is not set"); } }\n'
    )
    share = lab.random.uniform(0.25, 0.35)
    lab.run(workloads.spin, share / 10, (1 - share) / 10)
    loop = f"while :; do java -Xmx96m -XX:-UsePerfData {source} 2>>{LOGS}/{name}.log; done"
    supervisor = lab.start(lab.script(f"run-{name}", loop))
    time.sleep(2)
    return caused_by("short_lived_processes crash_loop cpu_group", pid=supervisor.pid)


@fault("load")
def runs_of_one_job_pile_up(lab: Lab) -> Truth:
    """With no lock, each run starts before the last has ended, in a session of its own."""
    lab.need("gzip", "setsid")
    job = lab.script(f"pack-{lab.name()}", "head -c 20G /dev/urandom | gzip -9 | cksum")
    count = CPUS + lab.random.randint(3, 5)
    loop = f"for run in $(seq {count}); do setsid {job} & sleep {2 / count:.2f}; done"
    timer = lab.start(lab.script(lab.name(), f"{loop}; mkdir {SRV}/up; wait"))
    lab.until((SRV / "up").exists)
    return caused_by("cpu_group cpu_hog", pid=lab.family(timer.pid))


@fault("load", trap=True)
def zombies_on_an_idle_host(lab: Lab) -> Truth:
    """Zombies add nothing to the load."""
    lab.run(workloads.never_reap, lab.random.randint(150, 300))
    lab.fired_ago = lab.random.uniform(300, 600)
    return CANT_TELL


@fault("memory", trap=True)
def hog_beside_workers_that_share_pages(lab: Lab) -> Truth:
    """The workers' RSS adds up to more than the limit, yet they hold a sixth of it."""
    group, limit = fixtures.unit(lab, 340, 440)
    lab.run(workloads.prefork, limit * 0.15, lab.random.randint(7, 10), cgroup=group)
    return caused_by("memory_hog", pid=lab.run(workloads.idle, limit * 0.66, cgroup=group).pid)


@fault("memory")
def buffers_leaked_as_memfds(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 280, 380)
    lab.run(workloads.idle, limit * 0.08, cgroup=group)
    leak = lab.run(workloads.leak_memfds, int(limit * 0.72), int(limit * 0.1), 1, cgroup=group)
    return caused_by("memory_leak shared_memory memory_hog tmpfs_usage", pid=leak.pid)


@fault("memory", trap=True)
def huge_address_space_and_little_memory(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 250, 400)
    lab.run(workloads.reserve, lab.random.randint(16, 64), limit * 0.3, cgroup=group)
    lab.fired_ago = lab.random.uniform(120, 600)
    return CANT_TELL


@fault("oom")
def child_of_a_service_sorts_in_memory(lab: Lab) -> Truth:
    """The kernel kills one stage of a pipeline, and the service lives on."""
    group, limit = fixtures.unit(lab, 120, 200)
    lab.run(workloads.idle, limit * 0.2, cgroup=group)
    log = LOGS / f"{(name := lab.name())}.log"
    fixtures.log(log, fixtures.chatter(lab, 7200, 5))
    export = f"seq -f '%0200.0f' 2000000 | sort -S 450M -T {SRV} >/dev/null"
    report = f'echo "$(date -u +%FT%TZ) ERROR export ended with status $status" >>{log}'
    lab.start(lab.script(name, f"{export}; status=$?; {report}; sleep 120"), cgroup=group)
    lab.until(lambda: "status 137" in log.read_text())
    return caused_by("oom_kill_cgroup memory_hog", command=["sort", name])


@fault("disk_space")
def rotated_log_never_reopened(lab: Lab) -> Truth:
    """The writer holds the renamed file, and rotation now sees only the empty one."""
    mount, room = fixtures.volume(lab, 120)
    log = mount / f"log/{(name := lab.name())}.log"
    for number in range(2, 6):
        fixtures.file(log.with_suffix(f".log.{number}.gz"), room * 0.02, number + 10)
    fixtures.big_log(lab, log, int(room * lab.random.uniform(0.78, 0.84)), days=12)
    lab.run(workloads.write, log, 0, lab.random.randint(10_000, 25_000), 0.1, name=name)
    rotated = log.rename(log.with_suffix(".log.1"))
    fixtures.file(log, 0, 11)
    return caused_by("growing_file large_file", path=rotated)


@fault("disk_space", trap=True)
def unarchived_wal_beside_hard_linked_snapshots(lab: Lab) -> Truth:
    """The snapshots' sizes add up to more than the volume, yet they take a fifth of it."""
    mount, room = fixtures.volume(lab, 120)
    base = fixtures.file(mount / "snapshots/daily.0/base.db", room * 0.2, 14)
    for number in range(1, lab.random.randint(7, 10)):
        (folder := mount / f"snapshots/daily.{number}").mkdir()
        (folder / base.name).hardlink_to(base)
    wal = mount / (name := lab.name()) / "wal"
    count = int(fixtures.free(mount) * lab.random.uniform(0.88, 0.95)) // (4 * MIB)
    for number in range(count):
        fixtures.file(wal / f"{number + 4096:024X}", 4 * MIB, (count - number) * 120 / fixtures.DAY)
    failures = [(ago, "WARNING archive command failed with exit code 1") for ago in (1900, 900, 30)]
    fixtures.log(LOGS / f"{name}.log", [*fixtures.chatter(lab, 7200, 0), *failures])
    return caused_by("large_directory", path=[wal, wal.parent])


@fault("inodes")
def empty_work_folders_never_removed(lab: Lab) -> Truth:
    mount = lab.labels["mountpoint"] = lab.volume(lab.random.randint(64, 128))
    assets = mount / lab.name() / "assets"
    for number in range(lab.random.randint(300, 500)):
        fixtures.file(assets / f"{number}.png", 3000, 40)
    tmp = mount / lab.name() / "tmp"
    for _ in range(int(os.statvfs(mount).f_favail * lab.random.uniform(0.92, 0.98)) // 2):
        (tmp / f"job-{lab.random.getrandbits(48):012x}" / "out").mkdir(parents=True)
    return caused_by("many_files", path=[tmp, tmp.parent])


@fault("disk_io")
def redis_saves_without_a_break(lab: Lab) -> Truth:
    """Each snapshot is written by a fork that lives for a moment."""
    server = fixtures.start_redis(lab, port := lab.port(), fixtures.disk(lab, 128))
    _fill_redis(lab, port, lab.random.randint(32, 44))
    client = lab.run(workloads.request, port, "BGSAVE\r\n", 300, 0.4)
    return caused_by("io_hog", pid=[server.pid, client.pid])


@fault("disk_io", trap=True)
def mapped_writer_beside_a_cached_reader(lab: Lab) -> Truth:
    """The reader moves more bytes, and none of them reaches the disk."""
    mount = fixtures.disk(lab, 128)
    table = fixtures.file(mount / "lookup.db", 8 * MIB)
    lab.run(workloads.read_cached, table, lab.random.randint(300, 500))
    writer = lab.run(workloads.flush_mapping, mount / "data.mdb", lab.random.randint(60, 110))
    return caused_by("io_hog", pid=writer.pid)


@fault("network", trap=True)
def pool_keeps_connections_the_server_closed(lab: Lab) -> Truth:
    """The sockets in CLOSE_WAIT are the client's, and a healthy pool has more sockets."""
    lab.alert = lab.random.choice([lab.alert, "TCPCloseWaitHigh"])
    fixtures.redis(lab, port := lab.port())
    lab.call("redis-cli", "-p", port, "config", "set", "timeout", 1)
    client = lab.run(workloads.call, port, lab.random.randint(200, 300), 0.2, True)
    lab.run(workloads.serve, healthy := lab.port(), "keep")
    lab.run(workloads.call, healthy, lab.random.randint(450, 600), 100, True)
    time.sleep(3)
    return caused_by("close_wait connection_leak", pid=client.pid)


@fault("network")
def firewall_drops_new_connections(lab: Lab) -> Truth:
    """Those from before the rule go on working."""
    lab.alert = lab.random.choice(["TCPRetransmitsHigh", "TCPErrors"])
    lab.run(workloads.serve, port := lab.port(), "drain")
    lab.run(workloads.send, port, 2000, 0.1, lab.random.randint(3, 6))
    rule = f"tcp dport {port} tcp flags & (syn | ack) == syn counter drop"
    fixtures.firewall(lab, rule)
    lab.run(workloads.dial, port, lab.random.randint(50, 90), 3.5)
    return caused_by("retransmits", port=port)


@fault("fd")
def pipes_of_children_never_closed(lab: Lab) -> Truth:
    """It is near its soft limit, and far from the hard one."""
    soft = lab.random.choice([512, 1024])
    leak = lab.run(workloads.leak_pipes, soft, int(soft * 0.83), lab.random.uniform(0.3, 0.6))
    return caused_by("fd_leak", pid=leak.pid)


@fault("fd")
def fd_limit_already_raised(lab: Lab) -> Truth:
    """Its log is full of the error, but it has been restarted with room to spare."""
    name, ago = lab.name(), lab.random.uniform(60, 180)
    errors = [(ago + step * 2, "ERROR accept: Too many open files") for step in range(60)]
    restart = [(3, "INFO shutting down"), (1, "INFO started, open file limit 4096 (was 1024)")]
    fixtures.log(LOGS / f"{name}.log", [*fixtures.chatter(lab, 7200, 4), *errors, *restart])
    lab.run(workloads.hold_files, 4096, lab.random.randint(850, 1000), None, name=name)
    lab.fired_ago = ago + 60
    return CANT_TELL


@fault("service_down")
def redis_cannot_load_a_truncated_dump(lab: Lab) -> Truth:
    lab.labels |= {"service": "redis-server", "port": (port := lab.port())}
    (folder := SRV / lab.name()).mkdir()
    server = fixtures.start_redis(lab, port, folder)
    _fill_redis(lab, port, lab.random.randint(4, 10))
    lab.call("redis-cli", "-p", port, "shutdown", "save")
    lab.wait(server)
    os.truncate(dump := folder / "dump.rdb", dump.stat().st_size // 2)
    lab.wait(fixtures.start_redis(lab, port, folder))
    return caused_by("service_failed service_stopped", command="redis-server")


@fault("service_down")
def service_in_a_deadlock(lab: Lab) -> Truth:
    name, port, backlog = lab.name(), lab.port(), lab.random.choice([32, 64, 128])
    lab.alert = "ProbeFailed"
    lab.labels |= {"service": name, "port": port}
    fixtures.log(LOGS / f"{name}.log", fixtures.chatter(lab, 7200, 2))
    server = lab.run(workloads.deadlock, port, backlog, name=name)
    lab.run(workloads.call, port, backlog + 10, 0.5, True)
    return caused_by("not_accepting service_frozen listen_overflow", pid=server.pid)


@fault("service_down")
def nginx_is_back_after_a_port_conflict(lab: Lab) -> Truth:
    """Its log says that the port is taken, and the one that holds it now is nginx."""
    lab.labels |= {"service": "nginx", "port": (port := lab.port())}
    squatter = lab.run(workloads.idle, 0, port)
    lab.wait(fixtures.nginx(lab, port))
    os.kill(squatter.pid, signal.SIGTERM)
    lab.wait(squatter)
    fixtures.nginx(lab, port)
    lab.until(lambda: fixtures.answers(port))
    lab.fired_ago = 2
    return CANT_TELL
