"""Real tool output. The expected values are read from the text, one by one or by position."""

import csv
import re

import pytest

from firsthand import Alert, InputError, parse
from firsthand.engine import engine
from firsthand.parsers import procfs
from firsthand.parsers.kernel import oom_kills
from support.linux import classify
from support.scenes import NOW

TOOLS = ["top", "pidstat", "ps", "vmstat", "iostat", "mpstat", "df", "free", "ss"]
NO_REPORT = {
    "centos-7.7-vmstat-d",
    "sysstat-iostat-ct",
    "sysstat-iostat-foo",
    "sysstat-pidstat-p-unkwn",
}
K = 1024


def reports(corpus, tool):
    paths = [p for p in sorted(corpus.glob(f"commands/{tool}/*.out")) if p.stem not in NO_REPORT]
    assert paths
    return [path.read_bytes() for path in paths]


@pytest.mark.parametrize("tool", TOOLS)
def test_every_report_is_exact_in_every_form_and_engine(corpus, tool, monkeypatch):
    expected = [parse(tool, data) for data in reports(corpus, tool)]
    assert all(parsed.mode == "exact" and parsed.rows for parsed in expected)
    for data, parsed in zip(reports(corpus, tool), expected, strict=True):
        assert parse(tool, b"\xef\xbb\xbf$ tool\r\n" + data.replace(b"\n", b"\r\n")) == parsed
        assert parse(tool, data.rstrip()).rows == parsed.rows
        if b'"sysstat"' not in data:
            commas = re.sub(rb"(?<= )(-?\d+)\.(\d\d?)(?=[kmgMG%]?\s)", rb"\1,\2", data)
            assert [numbers(r) for r in parse(tool, commas).rows] == [
                numbers(r) for r in parsed.rows
            ]
    monkeypatch.setenv("FIRSTHAND_ENGINE", "python")
    engine.cache_clear()
    try:
        assert [parse(tool, data) for data in reports(corpus, tool)] == expected
    finally:
        engine.cache_clear()


def numbers(row):
    return {name: value for name, value in row.items() if isinstance(value, int | float)}


@pytest.mark.parametrize("name", sorted(NO_REPORT))
def test_a_file_with_no_such_report_is_refused(corpus, name):
    [path] = corpus.glob(f"commands/*/{name}.out")
    with pytest.raises(InputError, match="Give the whole output"):
        parse(path.parent.name, path.read_bytes())


@pytest.mark.parametrize("tool", TOOLS)
def test_cut_output_gives_only_true_numbers(corpus, tool):
    for data in reports(corpus, tool):
        whole = parse(tool, data).rows
        for end in range(0, min(len(data), 2500), 3):
            try:
                rows = parse(tool, data[:end]).rows
            except InputError:
                continue
            for row, right in zip(rows, whole, strict=False):
                assert numbers(row).items() <= numbers(right).items(), data[:end][-200:]


def test_top_agrees_with_a_reading_by_position(corpus):
    for data in reports(corpus, "top"):
        lines = [line.split() for line in data.decode().splitlines() if re.match(r" *\d+ ", line)]
        rss = [round(float(w[5][:-1]) * K * K) if w[5][-1] == "m" else int(w[5]) * K for w in lines]
        assert [
            (r["pid"], r["command"].split()[0], r["cpu_percent"], r["mem_percent"], r["rss_bytes"])
            for r in parse("top", data).rows
        ] == [
            (int(w[0]), w[11], float(w[8]), float(w[9]), n) for w, n in zip(lines, rss, strict=True)
        ]


@pytest.mark.parametrize(
    ("name", "index", "expected"),
    [
        ("centos-7.7-df-h", 5, {"mount": "/boot", "size_bytes": 1014 * K * K}),
        (
            "ubuntu-18.04-df",
            2,
            {"mount": "/", "used_bytes": 5748028 * K, "available_bytes": 13695408 * K},
        ),
        ("centos-7.7-free-h", 0, {"kind": "mem", "total_bytes": 3.7 * K**3}),
        ("ubuntu-18.04-free-w", 0, {"total_bytes": 8053804 * K, "available_bytes": 6483996 * K}),
        ("centos-7.7-iostat-mx", 0, {"read_bytes_per_s": 0.01 * K * K, "util_percent": 0.01}),
        ("sysstat-iostat-human", 0, {"read_bytes_per_s": 222.1 * K, "util_percent": None}),
        ("sysstat-iostat-s", 0, {"read_bytes_per_s": 222.14 * K, "write_bytes_per_s": None}),
        ("sysstat-iostat-x-pretty", 0, {"write_bytes_per_s": 57.08 * K, "util_percent": 0.46}),
        ("sysstat-iostat-x-p-ALL-JSON", 0, {"device": "sda", "read_bytes_per_s": 222.14 * K}),
        ("centos-7.7-pidstat", 0, {"pid": 1, "command": "systemd", "cpu_percent": 0.05}),
        ("sysstat-pidstat-1", 0, {"pid": 7900, "cpu_percent": 412.96, "rss_bytes": 259044 * K}),
        ("sysstat-pidstat-U", 0, {"pid": 7900, "cpu_percent": None}),
        ("sysstat-mpstat-T", 0, {"cpu": "all", "user_percent": 2.15, "idle_percent": 82.88}),
        ("sysstat-mpstat-I", 1, {"cpu": None, "node": "1", "idle_percent": 59.52}),
        ("centos-7.7-vmstat-awt", 0, {"runnable": 2, "idle_percent": 99}),
        (
            "ubuntu-18.04-ps-ef",
            0,
            {"pid": 1, "command": "/sbin/init auto automatic-ubiquity noprompt"},
        ),
        ("ubuntu-18.04-ss-sudo-tulpen", 1, {"local_port": 5353, "pid": 1510}),
    ],
)
def test_values_and_units(corpus, name, index, expected):
    [path] = corpus.glob(f"commands/*/{name}.out")
    row = parse(path.parent.name, path.read_bytes()).rows[index]
    assert {key: row[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "timestamp", "level"),
    [
        ("Apache-access", "2015-05-17T10:05:03Z", None),
        ("CommonLogFormat", "2000-10-10T20:55:36Z", None),
        ("DockerCompose", "2024-04-25T05:32:35.584725Z", None),
        ("Glog", "-05-17T15:04:22.619632Z", "error"),
        ("HAProxy", "-02-25T16:19:38Z", None),
        ("Java", "2025-01-24T07:00:30.139000Z", "info"),
        ("Journald", "2018-08-21T14:04:21.221373Z", "critical"),
        ("Logfmt", "2021-09-15T21:17:10.220731Z", "error"),
        ("MySQL-error", "2020-08-06T14:25:02.835618Z", "info"),
        ("PostgreSQL-1", "2025-04-11T22:14:12.837000Z", "error"),
        ("Syslog-3164", "-10-11T22:14:15Z", "critical"),
        ("Zap", "2025-04-24T22:09:20.854000Z", "info"),
    ],
)
def test_logs(corpus, name, timestamp, level):
    first = parse("log", (corpus / "logs" / f"{name}.log").read_bytes()).rows[0]
    assert first["timestamp"].endswith(timestamp)
    assert first["level"] == level


def test_an_old_kernels_oom_report(corpus):
    [kill] = oom_kills((corpus / "logs/Kernel-oom-system.log").read_bytes(), NOW)
    assert (kill.pid, kill.command, kill.by_cgroup) == (1532, "badsysprogram", False)
    assert kill.rss_bytes == (1595164 + 76) * K


def test_proc_files(corpus):
    def text(name):
        return (corpus / f"commands/proc/{name}.out").read_text()

    assert (
        procfs.stats(procfs.trim_stat(text("node_exporter-pid1_stat")))[0]["command"] == "systemd"
    )
    assert "Tcp.RetransSegs" in procfs.snmp(text("node_exporter-net_snmp"))
    assert len(procfs.tcp_sockets(text("jc-net_tcp"))) == text("jc-net_tcp").strip().count("\n")
    assert len(procfs.diskstats(text("jc-diskstats"))) == len(
        text("jc-diskstats").strip().splitlines()
    )
    assert "/proc" in [mount.path for mount in procfs.mounts(text("jc-pid_mountinfo"))]


def test_every_webhook_parses(corpus):
    found = {p.stem: parse("alerts", p.read_bytes()).rows for p in corpus.glob("webhooks/*.json")}
    assert all(rows and all(row["name"] for row in rows) for rows in found.values())
    assert [r["host"] for r in found["alertmanager-dingtalk-two-instances"]] == [
        "server01.int",
        "server02.int",
    ]
    assert {r["status"] for r in found["alertmanager-alertmonitor-icmp-resolved"]} == {"resolved"}
    assert found["alertmanager-alerta-v4"][0]["starts_at"] == "2017-08-03T19:17:37.804000Z"
    assert found["grafana-zulip-v11-no-alertname"][0]["kind"] == "memory"
    assert found["grafana-legacy-alerta-cpu-alerting"][0]["host"] == "zeta.domain"


def test_alert_names_classify_as_their_model_labels_say(corpus):
    rows = list(
        csv.DictReader((corpus / "alert-names.tsv").read_text().splitlines(), delimiter="\t")
    )
    found = {row["alertname"]: classify(Alert(name=row["alertname"])) or "other" for row in rows}
    assert found == {row["alertname"]: row["resource"] for row in rows}
