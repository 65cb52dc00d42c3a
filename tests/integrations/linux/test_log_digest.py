"""What a diagnosis keeps of a log, and which bytes of which files it reads."""

import bz2
import gzip
import os
from datetime import timedelta
from pathlib import Path

import pytest

from firsthand import Alert, Settings
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Host
from firsthand.integrations.linux.facts import Logs
from firsthand.integrations.linux.log_digest import digest_log
from support.linux import COLLECTORS
from support.scenes import NOW, WINDOW, T


def line(minutes_ago, text, hours=0):
    return f"{NOW - timedelta(minutes=minutes_ago, hours=-hours):%Y-%m-%d %H:%M:%S} {text}\n"


def test_only_trouble_that_is_new_in_the_window_is_a_new_pattern():
    text = line(90, "ERROR cache miss for key 1") + line(80, "ERROR long gone")
    text += line(9, "ERROR cache miss for key 2") + line(8, "INFO a new but harmless line")
    text += line(7, "ERROR pool 1 is empty") + line(6, "ERROR pool 22 is empty")
    [pattern] = digest_log("app", text.encode(), WINDOW, NOW, 0).new
    assert (pattern.sample, pattern.count, pattern.first) == ("ERROR pool 1 is empty", 2, T - 420)


@pytest.mark.parametrize("hours", [-8, 5.5])
def test_a_log_in_another_zone_is_placed_by_its_last_write(hours):
    text = line(90, "ERROR old", hours) + line(2, "ERROR fresh", hours)
    digest = digest_log("app", text.encode(), WINDOW, NOW, 0, modified=T - 120)
    assert [(error.text, error.time) for error in digest.errors] == [("ERROR fresh", T - 120)]


def test_a_log_with_no_times_goes_by_its_last_write():
    data = b"Traceback:\nOSError: [Errno 98] Address already in use\n"
    assert len(digest_log("app", data, WINDOW, NOW, 0, modified=T - 5).errors) == 1
    assert digest_log("app", data, WINDOW, NOW, 0, modified=T - 9999).errors == []


def test_a_crash_below_a_harmless_line_is_an_error_at_the_last_write():
    text = line(9, "INFO up") + "Traceback (most recent call last):\n  File 'a'\nOSError: in use\n"
    [error] = digest_log("app", text.encode(), WINDOW, NOW, 0, modified=T - 5).errors
    assert (error.text, error.time) == ("OSError: in use", T - 5)


def test_a_records_fields_are_kept_without_their_secrets():
    text = (
        f'{{"ts":{T - 9},"level":"error","msg":"failed",'
        '"error":"MISCONF disk","password":"hunter2x"}'
    )
    digest = digest_log("app", text.encode(), WINDOW, NOW, 0)
    shown = 'failed error="MISCONF disk" password=[redacted]'
    assert digest.new[0].sample == digest.errors[0].text == shown


class Counting(Host):
    taken = 0

    def now(self):
        return T

    def utc_offset(self):
        return 0

    def glob(self, pattern):
        return [] if pattern.startswith(("/var/log", "/run")) else super().glob(pattern)

    def read_at(self, path, offset, limit):
        self.taken += len(data := super().read_at(path, offset, limit))
        return data


def write(name, data, minutes_ago):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    os.utime(name, (T - minutes_ago * 60,) * 2)


def collected(pattern="app.log", host=None, window=WINDOW, **settings):
    request = Request(Alert(name="A"), window, Focus(), Settings(logs=[pattern], **settings))
    result = COLLECTORS["logs"](host or Counting(), request)
    [digest] = Logs(**result.frames[0].facts).digests
    return digest, result.blind


def samples(digest):
    return {pattern.sample for pattern in digest.new}


def busy(minutes, errors):
    """A megabyte a minute."""
    return "".join(
        line(ago, "ERROR a usual one")
        + (line(ago, errors[ago]) if ago in errors else "")
        + line(ago, "INFO " + "x" * 974) * 1000
        for ago in minutes
    )


def test_the_window_is_found_by_time_far_from_both_ends():
    errors = {119: "ERROR long ago", 68: "ERROR the pool is empty", 3: "ERROR later on"}
    write("app.log", busy(range(120, -1, -1), errors), 0)
    window = Window(start=NOW - timedelta(minutes=70), end=NOW - timedelta(minutes=50))
    digest, blind = collected(host=(host := Counting()), window=window)
    assert (samples(digest), digest.has_baseline, blind) == ({"ERROR the pool is empty"}, True, "")
    assert host.taken < 40e6


def test_when_time_runs_out_it_says_so_and_still_reads_the_last_errors():
    write("app.log", busy(range(20, 0, -1), {}) + line(0, "FATAL the end"), 0)
    digest, blind = collected(scan_seconds=1e-9)
    assert digest.errors[-1].text == "FATAL the end" and "MiB of app.log was not read" in blind


def test_a_large_log_out_of_order_says_what_was_not_read():
    write("app.log", busy([*range(20, 0, -1)] * 2 + [0], {}), 0)
    assert "not in order of time, so only its last 32.0 MiB" in collected()[1]


@pytest.mark.parametrize("pattern", ["app.log", "app*"])
@pytest.mark.parametrize(
    ("newer", "older", "oldest"),
    [
        ("app.log.1", "app.log.2.gz", "app.log.3.bz2"),
        ("app.log-2026030209", "app.log-2026030208.gz", "app.log-20260301.bz2"),
        ("app-2026-03-02T09-55-00.000.log", "app.2026-03-02.0.log.gz", "app.1.log.bz2"),
    ],
)
def test_rotated_files_are_one_log_with_the_live_one(pattern, newer, older, oldest):
    write("app.log", "", 5)
    write(newer, line(6, "ERROR a usual one") + line(5, "ERROR second"), 5)
    write(older, gzip.compress(line(12, "ERROR first").encode()), 12)
    write(oldest, bz2.compress(line(300, "ERROR a usual one").encode()), 300)
    digest, blind = collected(pattern)
    assert (samples(digest), blind) == ({"ERROR first", "ERROR second"}, "")
    assert digest.source == f"app.log (with {newer}, {older})"
    assert [error.time for error in digest.errors] == [T - 720, T - 360, T - 300]


def test_another_programs_log_is_no_rotation():
    for name in ("app.log", "app-2.log", "app.error.log", "apple.log.1"):
        write(name, line(1, f"ERROR in {name}"), 1)
    assert samples(collected()[0]) == {"ERROR in app.log"}


def test_a_compressed_file_that_is_cut_gives_what_it_holds():
    write("app.log", line(1, "INFO up"), 1)
    write("app.log.1.gz", gzip.compress(line(9, "ERROR kept").encode() * 50_000)[:-20], 2)
    digest, blind = collected()
    assert "ERROR kept" in samples(digest) and "app.log.1.gz can't be unpacked to its end" in blind


@pytest.mark.parametrize("encoding", ["gbk", {"other.log": "cp1252", "*.log": "GBK"}])
def test_a_log_in_another_encoding_is_named_until_it_is_set(encoding):
    write("app.log", line(1, "ERROR 磁盘已满").encode("gbk"), 1)
    assert "1 line(s) of app.log didn't decode as utf-8" in collected()[1]
    digest, blind = collected(encoding=encoding)
    assert (samples(digest), blind) == ({"ERROR 磁盘已满"}, "")
