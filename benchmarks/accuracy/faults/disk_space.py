"""Full file systems: space and inodes."""

import os
import time
from pathlib import Path

from accuracy import fixtures, workloads
from accuracy.cases import CANT_TELL, Truth, caused_by
from accuracy.lab import MIB, CantRunHere, Lab
from accuracy.registry import fault


def _old_data(lab: Lab, mount: Path, count: float) -> Path:
    return fixtures.file(mount / lab.name() / "archive.db", count, lab.random.uniform(5, 90))


def _most_of_the_rest(lab: Lab, mount: Path) -> int:
    return int(fixtures.free(mount) * lab.random.uniform(0.88, 0.97))


def _many(folder: Path, count: int, size: int = 0, shards: int = 1, days_old: float = 0) -> Path:
    for number in range(count):
        shard = f"{number % shards:02x}" if shards > 1 else ""
        fixtures.file(folder / shard / f"{number:08x}", size, days_old)
    for path in [folder, *folder.iterdir()] if days_old else []:
        os.utime(path, (time.time() - days_old * fixtures.DAY,) * 2)
    return folder


@fault("disk_space")
def large_export(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    _old_data(lab, mount, room * lab.random.uniform(0.1, 0.3))
    path = fixtures.file(mount / f"export/{lab.name()} (1).csv", _most_of_the_rest(lab, mount))
    return caused_by("large_file", path=path)


@fault("disk_space", trap=True)
def new_file_beside_a_larger_old_one(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    _old_data(lab, mount, room * lab.random.uniform(0.5, 0.65))
    with (mount / "disk.img").open("wb") as sparse:
        sparse.truncate(50 * 2**30)
    path = fixtures.file(mount / f"tmp/{lab.name()}.part", _most_of_the_rest(lab, mount))
    return caused_by("large_file", path=path)


@fault("disk_space", trap=True)
def new_file_beside_a_larger_live_log(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    log = mount / f"log/{lab.name()}.log"
    fixtures.big_log(
        lab, log, int(room * lab.random.uniform(0.52, 0.62)), lab.random.uniform(5, 60)
    )
    lab.run(workloads.write, log, 0)
    path = fixtures.file(mount / f"dump/{lab.name()}.sql", _most_of_the_rest(lab, mount))
    return caused_by("large_file", path=path)


@fault("disk_space", trap=True)
def core_dump_beside_large_logs(lab: Lab) -> Truth:
    if Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "/")):
        raise CantRunHere("the kernel would write the dump outside the lab")
    mount, room = fixtures.volume(lab)
    for share in lab.random.choice([[0.55], [0.4, 0.18], [0.2, 0.2, 0.2]]):
        fixtures.big_log(lab, mount / f"log/{lab.name()}.log", int(room * share), days=20)
    (folder := mount / lab.name()).mkdir()
    lab.wait(lab.run(workloads.crash, folder, fixtures.free(mount) // MIB - 11))
    return caused_by("core_dump", path=list(folder.iterdir()))


@fault("disk_space", trap=True)
def deleted_file_held_open(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    _old_data(lab, mount, room * lab.random.uniform(0.15, 0.4))
    count = _most_of_the_rest(lab, mount)
    holder = lab.run(workloads.write, mount / "out.log", count, 2000, 0.1, True)
    return caused_by("deleted_open_file", pid=holder.pid)


@fault("disk_space", trap=True)
def deleted_file_still_mapped(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    _old_data(lab, mount, room * lab.random.uniform(0.15, 0.35))
    path = fixtures.file(mount / "segment.idx", _most_of_the_rest(lab, mount))
    return caused_by("deleted_open_file", pid=lab.run(workloads.map_deleted, path).pid)


@fault("disk_space")
def nginx_access_log(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    _old_data(lab, mount, room * lab.random.uniform(0.2, 0.45))
    log = fixtures.file(mount / "access.log", fixtures.free(mount) - room * 0.12)
    fixtures.nginx(lab, port := lab.port(), log)
    lab.until(lambda: fixtures.answers(port))
    text = f"GET /?q={'x' * 3000} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    lab.run(workloads.request, port, text, 900, 0.01)
    return caused_by("growing_file", path=log)


@fault("disk_space")
def filling_before_it_is_full(lab: Lab) -> Truth:
    lab.alert = "HostDiskWillFillIn24Hours"
    mount = lab.labels["mountpoint"] = lab.volume(400, ext4=False)
    _old_data(lab, mount, fixtures.mebibytes(lab, 40, 90))
    lab.run(
        workloads.write, path := mount / "trace.out", MIB, fixtures.mebibytes(lab, 0.2, 0.6), 0.1
    )
    return caused_by("growing_file", path=path)


@fault("disk_space")
def spool_of_small_files(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    _old_data(lab, mount, room * lab.random.uniform(0.1, 0.45))
    count, size = (n := lab.random.randint(100, 400)), _most_of_the_rest(lab, mount) // n - 4096
    spool = _many(mount / lab.name() / "spool", count, size, lab.random.choice([1, 16]))
    return caused_by("large_directory", path=[spool, spool.parent])


def _too_big_to_scan(lab: Lab, share: float) -> Path:
    mount, room = fixtures.volume(lab, inodes=40_000, ext4=False)
    lab.config[0] += "\nscan_seconds = 0.01"
    for _ in range(4):
        _many(mount / lab.name(), int(room * share / 4 / 4096), 100, shards=40, days_old=9)
    return mount


@fault("disk_space", trap=True)
def too_big_to_scan(lab: Lab) -> Truth:
    mount = _too_big_to_scan(lab, 0.85)
    fixtures.file(mount / "install.log", fixtures.free(mount) * 0.4)
    return CANT_TELL


@fault("disk_space", trap=True)
def too_big_to_scan_with_a_writer(lab: Lab) -> Truth:
    mount = _too_big_to_scan(lab, 0.55)
    path = sorted(mount.glob("*/*"))[-1] / "debug.out"
    lab.run(workloads.write, path, int(fixtures.free(mount) * 0.7), 20_000, 0.1)
    return caused_by("growing_file", path=path)


@fault("disk_space", trap=True)
def files_hidden_under_a_mount(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    fixtures.big_log(lab, mount / f"{lab.name()}.log", int(room * 0.15), days=30)
    covered = fixtures.file(mount / "backup/full.tar", _most_of_the_rest(lab, mount)).parent
    lab.mount(covered, "-t", "tmpfs", "-o", "size=8m,mode=755", "tmpfs")
    return CANT_TELL


@fault("disk_space", trap=True)
def disk_already_cleaned(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    fixtures.file(mount / "table.db", room * lab.random.uniform(0.3, 0.6))
    fixtures.file((other := lab.volume(16)) / "cache.bin", fixtures.free(other) * 0.95)
    return CANT_TELL


def _free_inodes(lab: Lab, mount: Path) -> int:
    return int(os.statvfs(mount).f_favail * lab.random.uniform(0.9, 0.96))


@fault("inodes", trap=True)
def inodes_gone_with_space_free(lab: Lab) -> Truth:
    mount, room = fixtures.volume(lab)
    fixtures.file(mount / "big.db", room * 0.4)
    folder = _many(mount / lab.name() / "sessions", _free_inodes(lab, mount))
    return caused_by("many_files", path=folder)


@fault("disk_space", trap=True)
def disk_full_alert_for_inodes(lab: Lab) -> Truth:
    """The application only said "No space left on device"."""
    lab.alert = "NoSpaceLeftOnDevice"
    return inodes_gone_with_space_free(lab)


@fault("inodes")
def sharded_cache_beside_an_old_tree(lab: Lab) -> Truth:
    mount, _ = fixtures.volume(lab)
    _many(mount / "node_modules", lab.random.randint(1500, 2400), shards=30, days_old=60)
    cache = _many(mount / "cache", _free_inodes(lab, mount) - 64, shards=64)
    return caused_by("many_files", path=cache)
