"""Memory and OOM kills, inside cgroups of their own."""

import signal
import time
from pathlib import Path

from accuracy import fixtures, workloads
from accuracy.cases import CANT_TELL, Truth, caused_by
from accuracy.lab import MIB, CantRunHere, Lab, Started
from accuracy.registry import fault


@fault("memory")
def steady_leak(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 300, 500)
    step = fixtures.mebibytes(lab, 0.1, 0.4)
    return caused_by(
        "memory_leak", pid=lab.run(workloads.leak, limit * 0.5, step, 0.1, cgroup=group).pid
    )


@fault("memory", trap=True)
def small_leak_beside_a_large_process(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 400, 600)
    lab.run(workloads.idle, limit * 0.75, cgroup=group)
    step = fixtures.mebibytes(lab, 0.03, 0.2)
    return caused_by("memory_leak", pid=lab.run(workloads.leak, 5, step, 0.1, cgroup=group).pid)


@fault("memory")
def leak_in_steps(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 400, 500)
    lab.run(workloads.idle, limit * 0.45, cgroup=group)
    step, pause = fixtures.mebibytes(lab, 3, 8), lab.random.uniform(1.6, 2.8)
    return caused_by("memory_leak", pid=lab.run(workloads.leak, 40, step, pause, cgroup=group).pid)


@fault("memory")
def pool_of_leaking_workers(lab: Lab) -> Truth:
    group, _ = fixtures.unit(lab, 400, 500)
    count, step = lab.random.randint(3, 6), fixtures.mebibytes(lab, 0.05, 0.15)
    parent = lab.run(workloads.leak, 30, step, 0.1, count, cgroup=group)
    lab.until(lambda: len(lab.family(parent.pid)) > count)
    return caused_by("memory_leak", pid=lab.family(parent.pid))


@fault("memory")
def redis_with_no_limit(lab: Lab) -> Truth:
    group, _ = fixtures.unit(lab, 150, 250)
    server = fixtures.redis(lab, port := lab.port(), group)
    lab.run(workloads.request, port, f"LPUSH jobs {'x' * 30_000}\r\n", 2500, 0.01)
    return caused_by("memory_leak", pid=server.pid)


@fault("memory")
def jvm_that_leaks(lab: Lab) -> Truth:
    group, _ = fixtures.unit(lab, 400, 500)
    body = "for (;;) { held.add(new byte[200_000]); Thread.sleep(50); }"
    return caused_by("memory_leak", pid=fixtures.java(lab, body, 300, group).pid)


@fault("memory")
def threads_that_never_end(lab: Lab) -> Truth:
    group, _ = fixtures.unit(lab, 150, 200)
    leak = lab.run(workloads.leak_threads, lab.random.randint(150, 400), 0.05, cgroup=group)
    return caused_by("thread_leak", pid=leak.pid)


@fault("memory")
def one_large_process(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 200, 350)
    lab.run(workloads.idle, 5, cgroup=group)
    return caused_by("memory_hog", pid=lab.run(workloads.idle, limit * 0.8, cgroup=group).pid)


@fault("memory", trap=True)
def large_process_and_growth_elsewhere(lab: Lab) -> Truth:
    lab.run(workloads.leak, 10, fixtures.mebibytes(lab, 0.2, 0.5), 0.1)
    return one_large_process(lab)


@fault("memory", trap=True)
def two_large_processes(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 300, 400)
    lab.run(workloads.idle, limit * 0.04, cgroup=group)
    pids = [lab.run(workloads.idle, limit * share, cgroup=group).pid for share in (0.4, 0.38)]
    return Truth(culprits=[caused_by("memory_hog", pid=pid).culprits[0] for pid in pids])


@fault("memory")
def files_in_tmpfs(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 200, 300)
    mount = lab.volume(limit, ext4=False)
    lab.run(workloads.write, mount / "upload.bin", int(limit * 0.84) * MIB, cgroup=group)
    return caused_by("tmpfs_usage", mount=mount)


@fault("memory", trap=True)
def only_page_cache(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 120, 160)
    lab.run(workloads.idle, limit * 0.25, cgroup=group)
    path = lab.volume(limit, ext4=True) / "table"
    lab.run(workloads.write, path, int(limit * 0.6) * MIB, cgroup=group)
    return CANT_TELL


@fault("memory", trap=True)
def orphaned_shared_memory(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 200, 300)
    lab.callback(lab.call, "ipcrm", "--all=shm")  # the lane has an IPC namespace of its own
    maker = lab.run(workloads.orphan_segment, int(limit * 0.72), cgroup=group)
    lab.run(workloads.idle, limit * 0.12, cgroup=group)
    fixtures.file(lab.volume(limit, ext4=False) / "assets.pak", limit * 0.6 * MIB)
    return caused_by("shared_memory", pid=maker.pid)


def killed(lab: Lab, group: Path, name: str | None = None) -> Started:
    victim = lab.run(workloads.leak, 0, 8 * MIB, 0.005, name=name, cgroup=group)
    if lab.wait(victim) != -signal.SIGKILL:
        raise CantRunHere("the cgroup's limit killed nothing")
    time.sleep(0.1)
    return victim


@fault("oom")
def oom_kill(lab: Lab) -> Truth:
    group = lab.cgroup(lab.name(), memory=lab.random.randint(60, 150))
    return caused_by("oom_kill_cgroup", command=killed(lab, group).name)


@fault("oom", trap=True)
def oom_victim_restarted_beside_a_survivor(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 60, 120)
    lab.run(workloads.idle, limit * 3)
    victim = killed(lab, group)
    lab.run(workloads.idle, 10, name=victim.name, cgroup=group)
    return caused_by("oom_kill_cgroup", command=victim.name)


@fault("oom", trap=True)
def oom_victim_is_not_the_culprit(lab: Lab) -> Truth:
    group, limit = fixtures.unit(lab, 150, 200)
    victim = lab.run(workloads.idle, limit * 0.2, 0, True, cgroup=group)
    culprit = lab.run(workloads.idle, limit * 0.82, cgroup=group)
    lab.wait(victim)
    return caused_by("oom_kill_cgroup memory_hog", pid=culprit.pid)


@fault("oom", trap=True)
def oom_kill_in_another_unit(lab: Lab) -> Truth:
    group, _ = fixtures.unit(lab, 100, 200)
    lab.run(workloads.idle, 40, cgroup=group)
    killed(lab, lab.cgroup(lab.name(), memory=60))
    return CANT_TELL
