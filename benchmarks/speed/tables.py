"""Parses tools' reports beside jc."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import firsthand
from speed.measure import Result, Setting, Work, agree, faster, race

_COMMANDS = ["nginx", "postgres", "java", "python3", "sshd", "kworker/3:1", "node", "containerd"]
_BANNER = "Linux 6.1.0-18-amd64 (web-1) \t03/02/26 \t_x86_64_\t(16 CPU)\n\n"
_TOP = """top - 10:00:04 up 12 days,  3:04,  2 users,  load average: 0.52, 0.58, 0.59
Tasks: 5000 total,   2 running, 4998 sleeping,   0 stopped,   0 zombie
%Cpu(s):  5.9 us,  2.0 sy,  0.0 ni, 92.1 id,  0.0 wa,  0.0 hi,  0.0 si,  0.0 st
MiB Mem :  64000.0 total,   9000.0 free,  30000.0 used,  25000.0 buff/cache
MiB Swap:      0.0 total,      0.0 free,      0.0 used.  34000.0 avail Mem

    PID USER      PR  NI    VIRT    RES    SHR S  %CPU  %MEM     TIME+ COMMAND
"""
_IOSTAT = (
    "Device            r/s     rkB/s   rrqm/s  %rrqm r_await rareq-sz     w/s     wkB/s   wrqm/s  "
    "%wrqm w_await wareq-sz     d/s     dkB/s   drqm/s  %drqm d_await dareq-sz     f/s f_await  "
    "aqu-sz  %util\n"
)


def _processes(count: int) -> Iterator[tuple[int, int, float, str]]:
    """A pid, a size, a share of a core and a name. A quarter of them are busy."""
    chance = random.Random(1)
    for pid in range(1, count + 1):
        cpu = chance.random() * 50 if chance.random() < 0.25 else 0
        yield pid, chance.randrange(10**6), cpu, chance.choice(_COMMANDS)


def top(count: int) -> str:
    return _TOP + "".join(
        f"{pid:7} app       20   0 {size * 3:7} {size:6} {size // 9:6} S {cpu:5.1f} "
        f"{size / 6e5:5.1f}   1:02.03 {name}\n"
        for pid, size, cpu, name in _processes(count)
    )


def ps(count: int) -> str:
    return "USER         PID %CPU %MEM    VSZ   RSS TTY      STAT START   TIME COMMAND\n" + "".join(
        f"app      {pid:7} {cpu:4.1f} {size / 6e5:4.1f} {size * 3:6} {size:5} ?        Ssl  Mar01 "
        f"  1:02 /usr/bin/{name} --config /etc/{name}/{pid}.conf\n"
        for pid, size, cpu, name in _processes(count)
    )


def pidstat(count: int) -> str:
    """With -h, which jc needs."""
    header = "# Time        UID       PID    %usr %system  %guest   %wait    %CPU   CPU  Command\n"
    rows = (
        f"1772445605   1000 {pid:9} {cpu * 0.8:7.2f} {cpu * 0.2:7.2f}    0.00    0.00 {cpu:7.2f} "
        f"{pid % 16:5}  {name}\n"
        for pid, _, cpu, name in _processes(count)
    )
    return _BANNER + header + "".join(rows)


def iostat(count: int) -> str:
    """Samples of 100 devices."""
    chance, lines = random.Random(1), [_BANNER]
    for row in range(count):
        cells = "".join(f" {chance.random() * 100 * (column < 12):7.2f}" for column in range(20))
        head = "" if row % 100 else f"\n{_IOSTAT}"
        lines.append(f"{head}dm-{row % 100:<10}{cells}    0.10 {chance.random() * 100:6.2f}\n")
    return "".join(lines)


class Report(NamedTuple):
    make: Callable[[int], str]
    fields: dict[str, str]  # ours, and jc's name for it
    rows: Callable[[Any], list[dict[str, Any]]] = list


_REPORTS = {
    "top": Report(
        top,
        {"pid": "pid", "command": "command", "cpu_percent": "percent_cpu"},
        lambda frames: frames[0]["processes"],
    ),
    "pidstat": Report(pidstat, {"pid": "pid", "command": "command", "cpu_percent": "percent_cpu"}),
    "ps": Report(ps, {"pid": "pid", "command": "command", "cpu_percent": "cpu_percent"}),
    "iostat": Report(iostat, {"device": "device", "util_percent": "percent_util"}),
}


def work(setting: Setting) -> Work:
    return partial(firsthand.parse, "top", top(setting.count(5000)).encode())


def run(setting: Setting) -> Iterator[Result]:
    import jc

    for tool, report in _REPORTS.items():
        text = report.make(setting.count(5000))
        ours, peer = race(
            partial(firsthand.parse, tool, text.encode()),
            partial(jc.parse, tool, text, quiet=True),
            rounds=setting.rounds(3 if tool == "top" else 41),
        )
        agree(
            tool,
            [[row[name] for name in report.fields] for row in ours.answer.rows],
            [[row[name] for name in report.fields.values()] for row in report.rows(peer.answer)],
        )
        yield faster(f"Parse {tool}, 5,000 rows", ours.seconds, "jc", peer.seconds, 20)
