import bz2
import gzip
import lzma
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from firsthand import InputError, parse
from firsthand.integrations.linux.log_digest import digest_log
from firsthand.parsers.logs import parse_log
from support.scenes import NOW, WINDOW, T


@pytest.mark.parametrize(
    ("line", "timestamp", "level", "message"),
    [
        ("2026-03-02T17:00:00+08:00 ERROR boom", "2026-03-02T09:00:00Z", "error", "ERROR boom"),
        (
            "2026-03-02 09:00:00,250 - a - WARNING - x",
            "2026-03-02T09:00:00.250000Z",
            "warning",
            "- a - WARNING - x",
        ),
        ("2026-03-02 09:00:00 PM done", "2026-03-02T21:00:00Z", None, "done"),
        ("2026-03-02 09:00:00 -12 degrees", "2026-03-02T09:00:00Z", None, "-12 degrees"),
        (
            "2026-03-02 06:00:00.5 -03 [7] LOG:  up",
            "2026-03-02T09:00:00.500000Z",
            "info",
            "[7] LOG:  up",
        ),
        (
            "2026/03/02 09:00:00 [emerg] 1#1: bind",
            "2026-03-02T09:00:00Z",
            "critical",
            "[emerg] 1#1: bind",
        ),
        (
            "[Mon Mar 02 09:00:00.1 2026] [core:error] x",
            "2026-03-02T09:00:00.100000Z",
            "error",
            "[core:error] x",
        ),
        (
            "Dec 31 23:59:59 web-1 app: an error came",
            "2025-12-31T23:59:59Z",
            None,
            "web-1 app: an error came",
        ),
        ("Feb 29 00:00:00 leap", "2024-02-29T00:00:00Z", None, "leap"),
        ("<11>1 2026-03-02T09:00:00Z web-1 app", "2026-03-02T09:00:00Z", "error", "web-1 app"),
        (
            'time=2026-03-02T09:00:00Z level=warn msg="a \\"b\\""',
            "2026-03-02T09:00:00Z",
            "warning",
            'a "b"',
        ),
        ('{"level":50,"time":1772442000000,"msg":"boom"}', "2026-03-02T09:00:00Z", "error", "boom"),
        (
            '{"ts":1772442000.5,"level":"info","msg":"a\\nb"}',
            "2026-03-02T09:00:00.500000Z",
            "info",
            "a\n\tb",
        ),
        ("2026-02-30T09:00:00Z no such day", None, None, "2026-02-30T09:00:00Z no such day"),
        ("01/02/2026 09:00:00 ambiguous", None, None, "01/02/2026 09:00:00 ambiguous"),
        ("[  12.5] since boot", None, None, "[  12.5] since boot"),
    ],
)
def test_a_line_gives_its_time_level_and_message(line, timestamp, level, message):
    [row] = parse_log(line.encode(), now=NOW).rows
    assert row == {"timestamp": timestamp, "level": level, "message": message}


def test_a_stack_trace_belongs_to_its_line():
    rows = parse("log", "2026-03-02T09:00:00Z ERROR x\n\tat a 2020-01-01 00:00:00\nplain\n").rows
    assert [row["message"] for row in rows] == ["ERROR x\n\tat a 2020-01-01 00:00:00", "plain"]


def test_a_zone_applies_only_to_times_that_name_none():
    data = b"2026-01-01 12:00:00 a\n2026-07-01 12:00:00 b\n2026-07-01 12:00:00Z c\n"
    rows = parse_log(data, ZoneInfo("Europe/Berlin")).rows
    assert [row["timestamp"][11:13] for row in rows] == ["11", "10", "12"]
    assert "--tz" in parse("log", data).notes[0]


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, bz2.compress])
def test_a_compressed_log_is_refused(pack):
    with pytest.raises(InputError, match="unpack it"):
        parse("log", pack(str(list(range(500))).encode()))


def test_the_hole_that_truncation_leaves_in_a_log_is_passed_over():
    [row] = parse("log", bytes(9000) + b"2026-03-02T09:00:00Z up\n").rows
    assert (row["timestamp"], row["message"]) == ("2026-03-02T09:00:00Z", "up")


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
