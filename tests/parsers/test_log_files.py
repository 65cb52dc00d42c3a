import io
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from firsthand import InputError, parse
from firsthand.core.times import read_moment, read_time
from firsthand.parsers import log_files
from firsthand.parsers.log_files import filter_log

START = datetime(2026, 3, 2, tzinfo=UTC)


class Counted(io.BytesIO):
    taken = 0

    def readinto(self, buffer):
        count = super().readinto(buffer)
        self.taken += count
        return count


def at(seconds):
    return START + timedelta(seconds=seconds)


def log(seconds):
    lines = (f"{at(s):%FT%TZ} INFO request {s}\n" + "\tat frame\n" * (s % 7 == 0) for s in seconds)
    return "".join(lines).encode()


def numbers(parsed):
    return [int(row["message"].split()[2]) for row in parsed.rows]


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    for name, size in {"_PIECE": 5000, "_BLOCK": 300, "_SEEK_FROM": 10_000}.items():
        monkeypatch.setattr(log_files, name, size)


@pytest.mark.parametrize(("since", "until"), [(0, 100), (3001, 3500), (5900, 9999), (-99, -1)])
def test_of_a_log_in_order_only_the_window_is_read(since, until):
    file = Counted(log(range(6000)))
    parsed = filter_log(file, None, at(since), at(until))
    assert numbers(parsed) == list(range(max(0, since), min(5999, until) + 1))
    assert file.taken < len(file.getvalue()) / 8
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
        (b"\x1f\x8b" + bytes(range(256)) * 40, "unpack it"),
        (log(range(3000)), "Narrow"),
        (b"x" * 90_000, "a line of over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_filtered_is_refused(monkeypatch, data, said):
    monkeypatch.setattr(log_files, "MAX_BYTES", 50_000)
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
