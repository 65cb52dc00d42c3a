"""Filters large logs, which lie in the page cache, beside ripgrep and Python's `re`."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from firsthand.parsers.logs.reader import LogReader
from speed import memory, sample_logs
from speed.measure import Result, Setting, Work, agree, faster, race, times, took

PATTERN = r"Connection refused|timed out after \d+|No space|Out of memory|segfault|\w+Exception"
_MOST_MEMORY = 100e6


def _ours(path: Path, since: datetime, until: datetime | None, seek: bool) -> list[str]:
    with path.open("rb") as file:
        return [
            row["message"].partition("\n")[0]  # the peers give no stack trace
            for row in LogReader(PATTERN, since, until).parse(file, seek).rows
        ]


def _inside(lines: Iterable[bytes], since: datetime, until: datetime) -> list[str]:
    """The peers' window is a comparison of text, on the lines that match: the least they can do."""
    first, last = sample_logs.stamp(since).encode(), sample_logs.stamp(until).encode()
    return [line[25:].decode().rstrip() for line in lines if first <= line[:24] <= last]


def _ripgrep(path: Path) -> list[bytes]:
    command = ["rg", "--no-config", "--threads=1", "--no-unicode", "--no-line-number", PATTERN]
    return subprocess.run([*command, path], capture_output=True, check=True).stdout.splitlines()


def _re(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from filter(re.compile(PATTERN.encode()).search, file)


def _made(setting: Setting, size: float) -> tuple[Path, datetime]:
    path = setting.folder / "app.log"
    return path, sample_logs.write(path, round(size * setting.scale))


def work(setting: Setting) -> Work:
    path, end = _made(setting, 500e6)
    return partial(_ours, path, sample_logs.START, end, seek=False)


def whole(setting: Setting) -> Iterator[Result]:
    """Firsthand reads it all too: it is not allowed to bisect here."""
    path, end = _made(setting, 500e6)
    span = sample_logs.START + timedelta(minutes=10), end - timedelta(minutes=10)
    what, filtered = "Filter a 500 MB log", partial(_ours, path, *span, seek=False)
    if shutil.which("rg"):
        version = subprocess.check_output(["rg", "--version"], text=True).split()[1]
        ours, rg = race(filtered, lambda: _inside(_ripgrep(path), *span), rounds=setting.rounds(21))
        agree(what, ours.answer, rg.answer)
        yield faster(what, ours.seconds, f"ripgrep {version}", rg.seconds, 1)
    else:
        yield Result(what, "", "ripgrep is not installed", "not run")
    ours, python = race(filtered, lambda: _inside(_re(path), *span), rounds=1)
    agree(what, ours.answer, python.answer)
    yield faster(what, ours.seconds, "`re`", python.seconds, 10)
    command = [sys.executable, "-m", "firsthand", "parse", "log", str(path), "--match", PATTERN]
    seconds, peak = memory.of_command(command)
    yield Result(
        f"{what}, the whole command",
        took(seconds),
        "",
        f"{peak / 1e6:.0f} MB",
        "< 100 MB",
        peak < _MOST_MEMORY,
    )


def window(setting: Setting) -> Iterator[Result]:
    """Both logs grow at one rate, so five minutes are as many bytes in each."""

    def middle(name: str, size: float) -> Callable[[bool], list[str]]:
        path = setting.folder / name
        end = sample_logs.write(path, round(size * setting.scale), a_minute)
        since = sample_logs.START + (end - sample_logs.START) / 2
        return partial(_ours, path, since, since + timedelta(minutes=5))

    a_minute = round(sample_logs.BYTES_A_MINUTE * setting.scale)
    small, large = middle("small.log", 100e6), middle("large.log", 10e9)
    ours, peer = race(partial(large, True), partial(small, True), rounds=setting.rounds(21))
    [scan] = race(partial(large, False), rounds=1)
    what, ratio = "Five minutes of a 10 GB log", ours.seconds / peer.seconds
    agree(what, ours.answer, scan.answer)
    of_small = f"of 100 MB {took(peer.seconds)}"
    yield Result(what, took(ours.seconds), of_small, f"{times(ratio)} the time", "≤ 2×", ratio <= 2)
    yield faster(what, ours.seconds, "a full scan", scan.seconds, None)
