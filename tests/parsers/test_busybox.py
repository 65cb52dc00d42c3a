"""Rows are printed here with the widths that BusyBox uses."""

import pytest

from firsthand import parse

TOP = "  PID  PPID USER     STAT   VSZ %VSZ %CPU COMMAND\n"
TOP_WITH_CORE = "  PID  PPID USER     STAT   VSZ %VSZ CPU %CPU COMMAND\n"


def read(tool, text, *fields):
    parsed = parse(tool, text)
    assert (parsed.mode, parsed.notes) == ("exact", ())
    return [tuple(row[field] for field in fields) for row in parsed.rows]


def test_a_state_may_hold_a_space():
    text = (
        "  PID USER       VSZ STAT COMMAND\n"
        "   40 ntp       1100 S <  chronyd -n\n"
        "   41 root      1.2g D N  N < x\n"
        "   42 root       900 S    N\n"
    )
    assert read("ps", text, "state", "command") == [
        ("S<", "chronyd -n"),
        ("DN", "N < x"),
        ("S", "N"),
    ]


def test_sizes_have_suffixes():
    text = "PID   VSZ  RSS  COMMAND\n    7 2.5g 0.5g java\n    8  64m  812 sh\n"
    assert read("ps", text, "rss_bytes") == [(2**29,), (812 * 1024,)]


def test_a_wide_cell_touches_the_next():
    text = (
        "PID   USER     TIME   COMMAND\n"
        "200100root       0:01 sh\n"
        "2001011000       0:00 7z a\n"
        "2001020 www        0:00 php\n"
        "   12 root     1440:07redis-server\n"
    )
    assert read("ps", text, "pid", "user", "command") == [
        (200100, "root", "sh"),
        (200101, "1000", "7z a"),
        (2001020, "www", "php"),
        (12, "root", "redis-server"),
    ]
    text = "PID   PPID  COMMAND\n200100200099sleep 5\n"
    assert read("ps", text, "pid", "ppid", "command") == [(200100, 200099, "sleep 5")]


@pytest.mark.parametrize(
    ("header", "cells", "cpu"),
    [
        (TOP, "S <  11.5g2210%  12%", 12),
        (TOP, "R N  1300m130.2100.0", 100),
        (TOP, "S    65000104.1  2.5", 2.5),
        (TOP.replace("%VSZ", "%MEM"), "S N   1500   1%   7%", 7),
        (TOP_WITH_CORE, "R    1300m130.2  11100.0", 100),
        (TOP_WITH_CORE, "SW<      0   0%   3   9%", 9),
    ],
)
def test_the_cells_of_top_may_touch(header, cells, cpu):
    text = f"{header}   55     1 app      {cells} worker  -n 100.0\n"
    fields = ("pid", "cpu_percent", "mem_percent", "rss_bytes", "command")
    assert read("top", text, *fields) == [(55, cpu, None, None, "worker  -n 100.0")]


def test_a_pid_is_parted_from_its_parent_only_where_that_is_certain():
    def top(*ids):
        rest = "root     S     1500   0%   0% sh\n"
        return TOP + "".join(f"{pid:5}{parent:6} {rest}" for pid, parent in ids)

    certain = [(300000, 1), (77, 300000), (300001, 300000), (2000001, 2000000)]
    assert read("top", top(*certain), "pid", "ppid") == certain
    parsed = parse("top", top((1, 0), (300001, 300000)))
    assert (parsed.mode, [row["pid"] for row in parsed.rows]) == ("lenient", [1])
