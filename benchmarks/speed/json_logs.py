"""Filters a JSON log by time and level, beside jq and DuckDB. Each reads all of it."""

import shutil
import subprocess
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from firsthand.parsers.logs.reader import LogReader
from speed import sample_logs
from speed.measure import Result, Setting, agree, faster, race, times, took

_JQ = """select((.level == "error" or .level == "fatal") and .time >= $since and .time <= $until)"""
_SQL = """SELECT * FROM read_ndjson(?, columns = {time: 'VARCHAR', level: 'VARCHAR',
    logger: 'VARCHAR', msg: 'VARCHAR', trace_id: 'VARCHAR', pid: 'INTEGER', http: 'JSON'})
    WHERE level IN ('error', 'fatal') AND time BETWEEN ? AND ?"""


def _ours(path: Path, since: datetime, until: datetime) -> list[str]:
    with path.open("rb") as file:
        rows = LogReader(None, since, until, level="error").parse(file, seek=False).rows
    return [row["message"] for row in rows]


def _jq(path: Path, since: str, until: str) -> list[str]:
    command = ["jq", "-c", "--arg", "since", since, "--arg", "until", until, _JQ, str(path)]
    return subprocess.check_output(command, text=True).splitlines()


def _duckdb(path: Path, since: str, until: str) -> list[str]:
    import duckdb

    with duckdb.connect(config={"threads": 1}) as database:
        return [row[4] for row in database.execute(_SQL, [str(path), since, until]).fetchall()]


def _ids(texts: list[str]) -> list[str]:
    return [text.rpartition("trace_id")[2].lstrip('=":')[:32] for text in texts]


def run(setting: Setting) -> Iterator[Result]:
    path, what = setting.folder / "app.json", "Filter a 300 MB JSON log by time and level"
    end = sample_logs.write(path, round(300e6 * setting.scale), form=sample_logs.as_json)
    span = sample_logs.START + timedelta(minutes=10), end - timedelta(minutes=10)
    filtered, given = partial(_ours, path, *span), (path, *map(sample_logs.stamp, span))
    ours, duck = race(filtered, partial(_duckdb, *given), rounds=setting.rounds(9))
    agree(what, _ids(ours.answer), duck.answer)
    ratio, peer = ours.seconds / duck.seconds, f"DuckDB, one thread {took(duck.seconds)}"
    yield Result(what, took(ours.seconds), peer, f"{times(ratio)} the time", "≤ 1.5×", ratio <= 1.5)
    if not shutil.which("jq"):
        yield Result(what, "", "jq is not installed", "not run")
        return
    ours, jq = race(filtered, partial(_jq, *given), rounds=setting.rounds(3))
    agree(what, _ids(ours.answer), _ids(jq.answer))
    version = subprocess.check_output(["jq", "--version"], text=True).strip()
    yield faster(what, ours.seconds, version, jq.seconds, 10)
