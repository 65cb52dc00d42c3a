"""Records of several lines, in JSON, and inside a container's lines, on both engines."""

import csv
import io
import json

import pytest

from firsthand.engine import engine
from firsthand.parsers.logs import files
from support.logs import read, rows
from support.scenes import NOW

AT = "2026-03-02T09:00:00Z"
TRACES = {
    "java": "java.lang.IllegalStateException: no\n\tat a.B.c(B.java:1)\n"
    "Caused by: java.net.ConnectException: at 2020-01-01 00:00:00\n\t... 2 more",
    "python": 'Traceback (most recent call last):\n  File "a.py", line 1\n    b()\nKeyError: 1\n'
    "During handling of the above exception, another exception occurred:\n"
    'Traceback (most recent call last):\n  File "a.py", line 3\npsycopg.errors.DiskFull: no room',
    "go": "goroutine 1 [running]:\nmain.(*Pool).take(0xc000, {0x1, 0x2})\n\t/app/a.go:7 +0x1d\n"
    "created by main.main in goroutine 1\n\t/app/b.go:9",
    "php": "Stack trace:\n#0 /srv/a.php(3): b()\n#1 {main}\n  thrown in /srv/a.php on line 3",
    "dotnet": "System.TimeoutException: late\n   at A.B()\n--- End of stack trace from before ---",
    "node": "TypeError: a is undefined\n    at b (/app/c.js:1:2)",
}


@pytest.fixture(autouse=True, params=["native", "python"])
def each_engine(request, monkeypatch):
    monkeypatch.setenv("FIRSTHAND_ENGINE", request.param)
    monkeypatch.setattr(files, "PIECE", 64)
    monkeypatch.setattr(files, "_HEAD", 400)
    engine.cache_clear()
    yield
    engine.cache_clear()


def cri(lines):
    return "".join(f"{AT} stderr F {line}\n" for line in lines)


def docker(lines, end="\n"):
    return "".join(
        json.dumps({"log": x + end, "stream": "stderr", "time": AT}) + "\n" for x in lines
    )


def kubectl(lines):
    return "".join(f"{AT[:-1]}.000000001Z {line}\n" for line in lines)


def bare(lines):
    return "".join(f"{AT} {x}\n" if x.startswith(("ERROR", "INFO")) else f"{x}\n" for x in lines)


@pytest.mark.parametrize("written", [bare, cri, docker, kubectl])
@pytest.mark.parametrize("trace", TRACES)
def test_a_trace_belongs_to_its_record_and_a_match_in_it_gives_the_record(trace, written):
    lines = ["INFO a", "ERROR b", *TRACES[trace].split("\n"), "INFO c"]
    failed = ("09:00:00", "error", f"ERROR b\n{TRACES[trace]}")
    expected = [("09:00:00", "info", "INFO a"), failed, ("09:00:00", "info", "INFO c")]
    assert rows(written(lines * 3)) == expected * 3
    assert rows(written(lines), r"\d\)|A\.B|line 3|go:9") == [failed]
    assert rows(written(lines), level="warning") == [failed]


def test_an_exceptions_message_may_have_several_lines():
    text = "ERROR b\norg.pg.PSQLException: ERROR: deadlock\nDetail: a\nHint: b\n\tat a.B"
    assert rows(f"{AT} {text}") == [("09:00:00", "error", text)]


def test_a_containers_trace_long_after_a_record_keeps_its_own_time():
    later = cri(["Traceback (most recent call last):", "  File 'a'"]).replace("09:00", "10:00")
    assert [time for time, _, _ in rows(cri(["INFO up"]) + later)] == ["09:00:00", "10:00:00"]


def test_dotnets_and_javas_message_is_on_the_line_below():
    text = "dbug: A.B[1]\n      one\nfail: A.B[2]\n      two\n      three\n"
    assert rows(text) == [
        (None, "debug", "dbug: A.B[1]\n      one"),
        (None, "error", "fail: A.B[2]\n      two\n      three"),
    ]
    text = "Mar 02, 2026 9:00:00 PM a.B run\nSEVERE: no\n"
    assert rows(text) == [("21:00:00", "error", "a.B run\nSEVERE: no")]


def test_parts_of_a_line_are_joined_within_their_stream():
    parts = [
        'stdout P {"level":"err',
        "stderr F E0302 09:00:00.1 1 a.go:1] other",
        'stdout P or", ',
    ]
    parts += ['stdout F "msg":"no","why":"full"}', "stdout F", "stderr P cut short"]
    assert [row[1:] for row in rows("".join(f"{AT} {part}\n" for part in parts))] == [
        ("error", "E0302 09:00:00.1 1 a.go:1] other"),
        ("error", "no why=full"),
        (None, "cut short"),
    ]


def test_docker_splits_a_long_line_but_a_shipper_only_strips_the_line_ends():
    long = "ERROR " + "x" * 16378
    assert rows(docker([long], "") + docker(["end"])) == [("09:00:00", "error", long + "end")]
    assert [row[2] for row in rows(docker(["a", "b"], ""))] == ["a", "b"]


@pytest.mark.parametrize(
    ("record", "level", "message"),
    [
        (
            {"time": AT, "level": "error", "msg": "no", "error": "MISCONF disk"},
            "error",
            'no error="MISCONF disk"',
        ),
        ({"t": {"$date": AT}, "s": "D2", "msg": "a", "attr": {"n": 1}}, "debug", "a attr.n=1"),
        ({"t": {"$date": AT}, "s": "F", "msg": "a", "tags": ["x"]}, "critical", 'a tags=["x"]'),
        ({"@timestamp": AT, "log": {"level": "WARN"}, "message": "é😀"}, "warning", "é😀"),
        ({"Timestamp": AT, "LogLevel": "Information", "Message": "no error"}, "info", "no error"),
        (
            {"timestamp": "2026-03-02 16:00:00 +07", "error_severity": "FATAL", "message": "a"},
            "critical",
            "a",
        ),
        ({"ts": 1772442000000000000, "time": "12ms", "s": 3, "err": None}, None, "time=12ms s=3"),
        ({"time": AT, "msg": "UTC is \x1b[1mbold\x1b[0m"}, None, "UTC is bold"),
        ({"time": AT, "level": "info", "msg": '{"level":"error","msg":"in"}'}, "error", "in"),
        (
            {
                "__REALTIME_TIMESTAMP": "1772442000000000",
                "PRIORITY": "3",
                "_PID": "1",
                "MESSAGE": [104, 105],
            },
            "error",
            "hi",
        ),
    ],
)
def test_a_json_record_keeps_its_other_fields(record, level, message):
    assert rows(json.dumps(record)) == [("09:00:00", level, message)]
    assert len(rows(json.dumps(record), level="error")) == (level in ("error", "critical"))


def test_a_pattern_sees_the_fields_as_they_are_shown():
    text = json.dumps({"level": "error", "msg": "no", "error": "MISCONF disk", "status": 500})
    assert len(rows(text, "MISCONF")) == len(rows(text, "status=500")) == 1
    assert "key=value" in read(text, '"status": 500').notes[0]


def test_a_json_line_that_is_cut_is_kept_as_text():
    assert rows('{"level":"error","msg":"cu') == [(None, "error", '{"level":"error","msg":"cu')]


def test_a_trace_below_a_json_record_that_is_not_wanted_joins_no_other():
    text = "".join(json.dumps({"time": AT, "level": x, "msg": x}) + "\n" for x in ("error", "info"))
    assert rows(text + "\tat a.B\n", None, None, NOW, level="error") == [
        ("09:00:00", "error", "error")
    ]


def csvlog(level, message, statement=""):
    quoted = ['"{}"'.format(text.replace('"', '""')) for text in (message, statement)]
    return (
        f'2026-03-02 19:00:00.500 +10,"al","db",7,"[local]",6.7,1,"SELECT",2026-03-02 18:00:00 +10,'
        f'4/2,0,{level},42P01,{quoted[0]},,,,,,{quoted[1]},15,,"","client backend",,0\n'
    )


def test_postgresqls_csvlog_has_its_level_and_message_in_columns():
    text = csvlog("ERROR", 'no "a", b', "SELECT 1,\n2026-03-02 09:00:00") + csvlog("DEBUG2", "c")
    shared = "state_code=42P01 pid=7 user=al dbname=db remote=[local]"
    expected = [
        (
            "09:00:00.500000",
            "error",
            f'no "a", b statement="SELECT 1,\n\t2026-03-02 09:00:00" {shared}',
        ),
        ("09:00:00.500000", "debug", f"c {shared}"),
    ]
    assert rows(text * 3) == expected * 3
    for quoting in csv.QUOTE_ALL, csv.QUOTE_MINIMAL:  # as a spreadsheet saves it again
        csv.writer(saved := io.StringIO(), quoting=quoting).writerows(csv.reader(io.StringIO(text)))
        assert rows(saved.getvalue()) == expected


def test_a_slow_log_has_a_record_for_each_query():
    def block(time, epoch, query):
        return (
            f"{time}# User@Host: al[al] @  [192.0.2.1]\n# Thread_id: 4  Schema:   QC_hit: No\n"
            f"# Query_time: 1.5  Rows_examined: 9\nSET timestamp={epoch};\n{query};\n"
        )

    banner = "mysqld, Version: 8.4 (x). started with:\n"
    banner += "Tcp port: 3306  Unix socket: a\nTime  Id Command  Argument\n"
    text = banner + block("# Time: 260302 17:00:00\n", 1772442000, "SELECT a\nFROM b")
    text += block("", 1772442000, "COMMIT") + banner
    text += block("# Time: 2026-03-02T10:00:07.5+01:00\n", 1772442005, "SELECT 'error:'")
    figures = "Thread_id=4 Query_time=1.5 Rows_examined=9 User=al Host=192.0.2.1"
    assert rows(text.replace("\n", " \n")) == rows(text)
    assert rows(text) == [
        ("09:00:00", None, f"SELECT a\n\tFROM b; {figures}"),
        ("09:00:00", None, f"COMMIT; {figures}"),
        ("09:00:07.500000", None, f"SELECT 'error:'; {figures}"),
    ]
