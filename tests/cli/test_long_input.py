"""`parse log` and `audit` on inputs that would not fit in the memory that they are given."""

import json
import subprocess

import pytest

from firsthand import parse
from firsthand.config.environment import home
from support.cli import FIRSTHAND, Cli

LINES = 1_000_000
MEMORY = 150 * 1024  # KiB


def within_memory(*arguments, stdin=None):
    command = ["sh", "-c", f'ulimit -d {MEMORY}; exec "$@"', "sh", *FIRSTHAND, *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr[-300:]
    return done.stdout


def test_a_table_of_many_short_lines_from_a_file(tmp_path):
    (tmp_path / "log").write_bytes(b"a\n" * LINES + b"2026-03-02T10:00:00Z last\n")
    head, *rows, last = within_memory("parse", "log", "log").splitlines()
    assert (head, last) == (b"timestamp             message", b"2026-03-02T10:00:00Z  last")
    assert rows == [b"-                     a"] * LINES


def test_json_of_many_lines_that_match_from_a_pipe():
    said = within_memory("parse", "log", "-", "--match", "a", "--json", stdin=b"a\n" * LINES)
    rows = b", ".join([b'{"timestamp": null, "level": null, "message": "a"}'] * LINES)
    assert said == b'{"rows": [%s], "mode": "exact", "notes": []}\n' % rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_prints_what_the_function_gives(tmp_path, encoding):
    record = "2026-03-02 10:00:00 ERROR \U0001f600 {0}\r\n\tat frame\r\n\ufeffundated\r\n  {0}\r\n"
    data = ("\n" * 5000 + "".join(map(record.format, range(20_000)))).encode(encoding)
    (tmp_path / "log").write_bytes(data)
    with Cli() as cli:
        printed = cli.run("parse", "log", "log", "--json").stdout
        assert json.loads(printed) == json.loads(json.dumps(vars(parse("log", data))))
        (tmp_path / "log").write_bytes(("\n \n" * 5000).encode(encoding))
        assert "is empty" in cli.json("parse", "log", "log", code=2)["error"]


def test_a_long_audit_gives_each_runs_last_record_in_the_order_of_the_first():
    count, head = 8000, {"format": 1, "at": "t", "occasion": "stop", "run": "r", "effect": "none"}
    head["tried"] = [[]] * 400  # small in the file, and large in memory

    def line(run, number, status):
        names = {"id": f"{run}/{number}", "run_id": str(run), "key": str(run), "status": status}
        return json.dumps(head | names) + "\n"

    home().mkdir()
    asked = [line(run, 1, "ASKED") for run in range(count)]
    ended = [line(run, 2, "ENDED") for run in reversed(range(count))]
    (home() / "audit.jsonl").write_text("".join([*asked, "cut\n", *ended, asked[0]]))
    said = json.loads(within_memory("audit", "--json"))
    assert [record["id"] for record in said["records"]] == [f"{run}/2" for run in range(count)]
    assert said["unread_lines"] == [count + 1]
    assert len(within_memory("audit", "--all").splitlines()) == 1 + 2 * count
