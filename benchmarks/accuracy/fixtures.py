"""What several faults set up: bystanders, logs, files and real servers."""

import os
import socket
import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

from accuracy import cgroups, workloads
from accuracy.lab import LOGS, MIB, SRV, Lab, Started

DAY = 86400
_CHATTER = ["INFO handled request id={} status=200", "INFO cache refreshed, {} entries"]
_OLD_ERRORS = [
    "ERROR upstream timed out after 5000 ms",
    "ERROR write failed: No space left on device",
    "FATAL java.lang.OutOfMemoryError: Java heap space",
    "ERROR accept: Too many open files",
]


def bystanders(lab: Lab) -> None:
    """Every host has other things on it, and errors that have nothing to do with the alert."""
    draw = lab.random
    lab.run(workloads.idle, draw.randint(20, 120), lab.port())
    lab.run(workloads.spin, draw.uniform(0.002, 0.008), 0.1)
    for _ in range(draw.randint(0, 2)):
        lab.run(workloads.hold_files, 4096, draw.randint(20, 400), None)
    errors = [(draw.uniform(2, 20) * 3600, text) for text in draw.sample(_OLD_ERRORS, 2)]
    log(LOGS / f"{lab.name()}.log", [*chatter(lab, DAY, 0), *errors])


def chatter(lab: Lab, since: float, until: float, lines: int = 200) -> list[tuple[float, str]]:
    step = (since - until) / (lines - 1)
    texts = (lab.random.choice(_CHATTER).format(lab.random.randrange(9999)) for _ in range(lines))
    return [(until + step * number, text) for number, text in enumerate(texts)]


def log(path: Path, lines: Iterable[tuple[float, str]], hours: float | None = None) -> Path:
    """Lines by how many seconds ago. With `hours`, in that zone, which the stamps don't name."""
    now, ordered = time.time(), sorted(lines, reverse=True)
    zone = UTC if hours is None else timezone(timedelta(hours=hours))
    form = "%Y-%m-%dT%H:%M:%SZ" if hours is None else "%Y-%m-%d %H:%M:%S"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        for ago, text in ordered:
            print(datetime.fromtimestamp(now - ago, zone).strftime(form), text, file=file)
    os.utime(path, (now - ordered[-1][0],) * 2)
    return path


def big_log(lab: Lab, path: Path, count: int, days: float) -> Path:
    """About `count` bytes, written evenly over the last days, up to now."""
    lines = chatter(lab, days * DAY, 0, count // 1000)
    return log(path, ((ago, text.ljust(978, ".")) for ago, text in lines))


def file(path: Path, count: float, days_old: float = 0) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * int(count))
    if days_old:
        os.utime(path, (time.time() - days_old * DAY,) * 2)
    return path


def free(mount: Path) -> int:
    info = os.statvfs(mount)
    return info.f_bavail * info.f_frsize


def answers(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def nginx(lab: Lab, port: int, access_log: Path | str = "off", more: str = "") -> Started:
    """Starts it, and doesn't wait for it to come up or fail."""
    (LOGS / "nginx").mkdir(exist_ok=True)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (config := SRV / "nginx.conf").write_text(
        f"daemon off; user root; pid {SRV}/nginx.pid; error_log {LOGS}/nginx/error.log;\n"
        f"events {{}}\nhttp {{ {' '.join(f'{kind}_temp_path {SRV}/{kind};' for kind in kinds)}\n"
        f'server {{ listen 127.0.0.1:{port}; access_log "{access_log}"; {more} return 200; }} }}\n'
    )
    return lab.start("nginx", "-c", config, "-e", LOGS / "nginx/error.log")


def start_redis(lab: Lab, port: int, folder: Path = SRV, cgroup: Path | None = None) -> Started:
    """Doesn't wait for it to come up or fail."""
    (LOGS / "redis-server").mkdir(exist_ok=True)
    options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
    options += ["--rdbcompression", "no", "--logfile", LOGS / "redis-server/redis.log"]
    return lab.start("redis-server", *options, cgroup=cgroup)


def redis(lab: Lab, port: int, cgroup: Path | None = None) -> Started:
    server = start_redis(lab, port, cgroup=cgroup)
    lab.until(lambda: answers(port))
    return server


def java(lab: Lab, body: str, heap: int, cgroup: Path | None = None) -> Started:
    """Runs `body` with a list named `held`, and returns when it has begun."""
    name = lab.name().replace("-", "").title()
    (source := SRV / f"{name}.java").write_text(
        f"class {name} {{ public static void main(String[] a) throws Exception {{\n"
        f'var held = new java.util.ArrayList<byte[]>(); new java.io.File("{SRV}/up").mkdir();\n'
        f"{body} }} }}\n"
    )
    lab.call("javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", source)
    options = [f"-Xmx{heap}m", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    jvm = lab.start("java", *options, "-cp", SRV, name, cgroup=cgroup)
    lab.until((SRV / "up").exists)
    return jvm


def hog(lab: Lab) -> Started:
    """One process that keeps a core busy."""
    choice = lab.random.choice(["own", "own", "awk", "sha256sum"])
    if choice == "own":
        return lab.run(workloads.spin)
    return lab.start(choice, "BEGIN { while (1) n++ }" if choice == "awk" else "/dev/zero")


def mebibytes(lab: Lab, low: float, high: float) -> int:
    return int(lab.random.uniform(low, high) * MIB)


def unit(lab: Lab, low: int, high: int) -> tuple[Path, int]:
    """A cgroup that the alert is about, and its limit in MiB."""
    limit = lab.random.randint(low, high)
    group = lab.cgroup(lab.name(), memory=limit)
    lab.labels |= lab.random.choice([{"unit": group.name}, {"id": cgroups.path_of(group)}])
    return group, limit


def volume(
    lab: Lab, least: int = 64, inodes: int = 4096, ext4: bool | None = None
) -> tuple[Path, int]:
    """A file system of `least` MiB or more that the alert is about, and the bytes it can take."""
    mount = lab.volume(lab.random.randint(least, least + 64), inodes, ext4)
    lab.labels["mountpoint"] = mount
    return mount, free(mount)


def disk(lab: Lab, mebibytes: int = 32) -> Path:
    """The first is the one that the alert is about."""
    mount = lab.volume(mebibytes, ext4=True)
    number = mount.stat().st_dev
    link = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}")
    lab.labels.setdefault("device", link.resolve().name)
    return mount


def firewall(lab: Lab, rule: str) -> None:
    """In the lane's own network namespace."""
    chain = f"chain input {{ type filter hook input priority 0; {rule}; }}"
    lab.call("nft", "-f", "-", stdin=f"table ip lab {{\n{chain}\n}}\n")
    lab.callback(lab.call, "nft", "delete", "table", "ip", "lab")
