import bz2
import gzip
import io
import json
import lzma
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from firsthand import InputError, parse
from firsthand.core.times import read_moment, read_time
from firsthand.parsers.logs import files, parallel, reader, seeking
from firsthand.parsers.logs.syntax import clock
from support.logs import read

START = datetime(2026, 3, 2, tzinfo=UTC)


class Counted(io.BytesIO):
    taken = 0

    def read(self, count):
        data = super().read(count)
        self.taken += len(data)
        return data


def at(seconds):
    return START + timedelta(seconds=seconds)


def log(seconds):
    lines = (f"{at(s):%FT%TZ} INFO request {s}\n" + "\tat frame\n" * (s % 7 == 0) for s in seconds)
    return "".join(lines).encode()


def numbers(parsed):
    return [int(row["message"].split()[2]) for row in parsed.rows]


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(files, "PIECE", 5000)
    monkeypatch.setattr(seeking, "_BLOCK", 300)
    monkeypatch.setattr(seeking, "SEEK_FROM", 10_000)


def filter_log(file, match=None, since=None, until=None, zone=None):
    return reader.LogReader(match, since, until, zone=zone).parse(file)


@pytest.mark.parametrize(("since", "until"), [(0, 100), (3001, 3500), (5900, 9999), (-99, -1)])
def test_of_a_log_in_order_only_the_window_is_read(since, until):
    file = Counted(log(range(6000)))
    parsed = filter_log(file, None, at(since), at(until))
    assert numbers(parsed) == list(range(max(0, since), min(5999, until) + 1))
    assert 0 < file.taken < len(file.getvalue()) / 5
    assert "in order of time" in parsed.notes[-1]


def test_lines_a_little_out_of_turn_are_kept():
    seconds = [s + 25 * (-1) ** s for s in range(6000)]
    parsed = filter_log(io.BytesIO(log(seconds)), None, at(3000), at(3100))
    assert numbers(parsed) == [s for s in seconds if 3000 <= s <= 3100] and parsed.notes


@pytest.mark.parametrize("seconds", [[*range(3000)] * 2, range(6000, 0, -1)])
def test_a_log_out_of_order_is_read_whole(seconds):
    parsed = filter_log(io.BytesIO(log(seconds)), None, at(10), at(20))
    assert numbers(parsed) == [s for s in seconds if 10 <= s <= 20] and not parsed.notes


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data,
        lambda data: data.rstrip(),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
        lambda data: gzip.compress(data.decode().encode("utf-16")),
        bz2.compress,
        lzma.compress,
        lambda data: data.replace(b"INFO", b"\x1b[32mINFO\x1b[0m"),
        lambda data: bytes(9000) + data,
        lambda data: data.replace(b"request 99\n", b"request 99 " + b"x" * 30_000 + b"\n"),
        lambda data: b"\n".join(
            json.dumps({"time": row["timestamp"], "msg": row["message"]}).encode()
            for row in parse("log", data).rows
        ),
    ],
)
def test_pieces_give_what_the_whole_does_however_it_was_saved(saved):
    data = saved(log(range(1500)))
    assert filter_log(io.BytesIO(data), since=at(50)).rows == parse("log", data).rows[50:]


def test_a_long_trace_at_a_sample_does_not_cost_the_bisection():
    data = b"".join(log(range(s, s + 100)) + b"\tat frame\n" * 200 for s in range(0, 6000, 100))
    parsed = filter_log(io.BytesIO(data), None, at(3000), at(3100))
    assert numbers(parsed) == [*range(3000, 3101)] and "in order of time" in parsed.notes[0]


def test_a_compressed_log_that_is_cut_gives_what_it_holds_and_says_so():
    parsed = read(gzip.compress(log(range(60_000)))[:-9000])
    assert len(parsed.rows) > 50_000 and parsed.mode == "lenient"
    assert "can't be unpacked" in parsed.notes[0]


@pytest.mark.parametrize("encoding", ["gbk", "shift_jis", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_log_is_read_in_the_encoding_that_is_given(encoding):
    data = (log(range(500)).decode() + "2026-03-02T09:00:00Z ERROR 磁気\n").encode(encoding)
    parsed = read(data, "磁気", encoding=encoding)
    assert ([row["message"] for row in parsed.rows], parsed.notes) == (["ERROR 磁気"], ())


def test_lines_that_do_not_decode_are_counted_though_none_matches():
    parsed = read(log(range(500)) + "磁盘已满\n".encode("gbk") * 3, "磁盘")
    assert not parsed.rows and "3 line(s) didn't decode as utf-8" in parsed.notes[0]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"encoding": "gkb"}, "no encoding"),
        ({"encoding": "hex"}, "gbk"),
        ({"level": "bad"}, "warning"),
    ],
)
def test_an_unknown_encoding_or_level_is_refused(options, said):
    with pytest.raises(InputError, match=said):
        read(b"a", **options)


def test_a_line_of_a_stack_trace_goes_by_the_time_of_its_record():
    parsed = filter_log(io.BytesIO(log(range(6000))), "frame", at(7), at(4999))
    assert len(parsed.rows) == 714


@pytest.mark.parametrize("day", [datetime(2026, 3, 28), datetime(2026, 10, 24)])  # noqa: DTZ001
def test_a_window_holds_across_a_change_of_the_clocks(day):
    berlin = ZoneInfo("Europe/Berlin")
    hours = [day + timedelta(hours=hour) for hour in range(48)]
    data = "".join(f"{time} a b {number}\n" for number, time in enumerate(hours)).encode()
    since, until = (hours[hour].replace(tzinfo=berlin) for hour in (12, 36))
    assert numbers(filter_log(io.BytesIO(data), None, since, until, berlin)) == [*range(12, 37)]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "empty"),
        (b"no time here\n", "Leave out --since"),
        (b"\x1f\x8b" + bytes(range(256)) * 40, "can't be unpacked"),
        (b"PK\3\4" + bytes(range(256)) * 40, "unpack it"),
        (log(range(4000)), "narrow"),
        (b"x" * 90_000, "a line of over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_filtered_is_refused(monkeypatch, data, said):
    for module in (files, reader):
        monkeypatch.setattr(module, "MAX_BYTES", 50_000)
    with pytest.raises(InputError, match=said):
        filter_log(io.BytesIO(data), since=at(0))


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("-10m", 600), ("2 Hours ago", 7200)])
def test_a_moment_may_be_a_while_ago(text, seconds):
    earliest = datetime.now(UTC)
    assert earliest <= read_moment(text) + timedelta(seconds=seconds) <= datetime.now(UTC)


@pytest.mark.parametrize("text", ["10", "1 month", "yesterday", "01/02/2026"])
def test_a_moment_that_could_be_misread_is_refused(text):
    with pytest.raises(InputError, match="10m"):
        read_moment(text)


@pytest.mark.parametrize("written", [20260302000000, "202603020000", 1772409600000])
def test_a_date_with_no_separators_is_no_epoch(written):
    assert read_time(written) == START


@pytest.mark.parametrize("hole", [0, 200_000, 500_000])
@pytest.mark.parametrize("match", [None, "frame", "request 3"])
def test_a_file_read_in_parts_gives_the_rows_of_one_pass(tmp_path, monkeypatch, hole, match):
    """A hole is what a writer leaves after its log was truncated."""
    monkeypatch.setattr(parallel, "SMALLEST_PART", 1000)
    monkeypatch.setattr(parallel, "_HEAD_START", 20_000)
    monkeypatch.setattr(parallel.os, "cpu_count", lambda: 4)
    data = b"\0" * hole + log(range(5000)) + b"caf\xe9\n"
    (path := tmp_path / "app.log").write_bytes(data)
    with path.open("rb") as file:
        assert len(parallel.split(files.LogFile(file), (0, len(data)), clock(START))) > 1
        file.seek(0)
        assert filter_log(file, match) == filter_log(io.BytesIO(data), match)
