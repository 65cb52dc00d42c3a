"""File descriptors."""

import resource

from accuracy import fixtures, workloads
from accuracy.cases import CANT_TELL, Truth, caused_by
from accuracy.lab import SRV, Lab
from accuracy.registry import fault


@fault("fd")
def leaking_files(lab: Lab) -> Truth:
    (folder := SRV / "tmp").mkdir()
    limit = lab.random.choice([512, 1024, 2048])
    leak = lab.run(workloads.hold_files, limit, int(limit * 0.78), folder, 0.1)
    return caused_by("fd_leak", pid=leak.pid)


@fault("fd")
def leak_far_from_its_limit(lab: Lab) -> Truth:
    lab.alert = "FileDescriptorsGrowing"
    leak = lab.run(workloads.hold_files, 4096, lab.random.randint(600, 1500), None, 0.03)
    return caused_by("fd_leak", pid=leak.pid)


@fault("fd", trap=True)
def tight_limit_beside_a_bigger_user(lab: Lab) -> Truth:
    lab.run(workloads.hold_files, 4096, lab.random.randint(1200, 2400), None)
    limit = lab.random.choice([64, 128, 256])
    return caused_by("fd_limit", pid=lab.run(workloads.hold_files, limit, limit - 5, None).pid)


@fault("fd")
def redis_at_its_limit(lab: Lab) -> Truth:
    server, limit = fixtures.redis(lab, port := lab.port()), lab.random.randint(150, 300)
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (limit, limit))
    lab.run(workloads.call, port, limit - 15, 100, True)
    return caused_by("fd_limit", pid=server.pid)


@fault("fd", trap=True)
def many_files_within_every_limit(lab: Lab) -> Truth:
    lab.run(workloads.hold_files, 4096, lab.random.randint(1000, 2000), None)
    return CANT_TELL
