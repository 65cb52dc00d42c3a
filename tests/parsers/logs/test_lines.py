from zoneinfo import ZoneInfo

import pytest

from firsthand import parse
from support.logs import read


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
        ("[02-Jul-2026 11:00:00 Europe/Berlin] a", "2026-07-02T09:00:00Z", None, "a"),
        (
            "[02-Mar-2026 06:00:00 America/Argentina/Buenos_Aires] PHP Fatal error: a",
            "2026-03-02T09:00:00Z",
            "error",
            "PHP Fatal error: a",
        ),
        ("2026-03-02 09:00:00 TCP/IP is up", "2026-03-02T09:00:00Z", None, "TCP/IP is up"),
        (
            "2026-03-02 16:00:00 +07 al@db FATAL:  a",
            "2026-03-02T09:00:00Z",
            "critical",
            "al@db FATAL:  a",
        ),
        ("260302  9:00:00 [ERROR] a", "2026-03-02T09:00:00Z", "error", "[ERROR] a"),
        (
            "2026.03.02 09:00:00.5 [ 1 ] <Error> a",
            "2026-03-02T09:00:00.500000Z",
            "error",
            "[ 1 ] <Error> a",
        ),
        ("02.03.2026 09:00:00 [WRN] a", "2026-03-02T09:00:00Z", "warning", "[WRN] a"),
        ("[2026-03-02 09:00:00] prod.ERROR: a", "2026-03-02T09:00:00Z", "error", "prod.ERROR: a"),
        (
            "7:M 02 Mar 2026 09:00:00.0 # a",
            "2026-03-02T09:00:00Z",
            "warning",
            "7:M 02 Mar 2026 09:00:00.0 # a",
        ),
        (
            'ts=2026-03-02T09:00:00Z level=error msg="no write" err="disk full" try=2',
            "2026-03-02T09:00:00Z",
            "error",
            'no write err="disk full" try=2',
        ),
        ("2026-02-30T09:00:00Z no such day", None, None, "2026-02-30T09:00:00Z no such day"),
        ("01/02/2026 09:00:00 ambiguous", None, None, "01/02/2026 09:00:00 ambiguous"),
        ("[  12.5] since boot", None, None, "[  12.5] since boot"),
    ],
)
def test_a_line_gives_its_time_level_and_message(line, timestamp, level, message):
    [row] = read(line).rows
    assert row == {"timestamp": timestamp, "level": level, "message": message}


def test_a_stack_trace_belongs_to_its_line():
    rows = parse("log", "2026-03-02T09:00:00Z ERROR x\n\tat a 2020-01-01 00:00:00\nplain\n").rows
    assert [row["message"] for row in rows] == ["ERROR x\n\tat a 2020-01-01 00:00:00", "plain"]


def test_a_zone_applies_only_to_times_that_name_none():
    data = b"2026-01-01 12:00:00 a\n2026-07-01 12:00:00 b\n2026-07-01 12:00:00Z c\n"
    rows = read(data, zone=ZoneInfo("Europe/Berlin")).rows
    assert [row["timestamp"][11:13] for row in rows] == ["11", "10", "12"]
    assert "--tz" in parse("log", data).notes[0]


def test_the_hole_that_truncation_leaves_in_a_log_is_passed_over():
    [row] = parse("log", bytes(9000) + b"2026-03-02T09:00:00Z up\n").rows
    assert (row["timestamp"], row["message"]) == ("2026-03-02T09:00:00Z", "up")
