"""Real load, diagnosed through the command line."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from support.cli import missing, ruled_out
from support.faults import SPIN

pytestmark = pytest.mark.alone


def test_a_hog_is_named_with_no_tools_installed(cli, lab):
    hog = lab.python(then=SPIN)
    cli.environment["PATH"] = str(lab.folder)
    report = cli.diagnose("HighCPU", code=0)
    cause = report["cause"]
    assert (cause["kind"], cause["subject"]["pid"], cause["confidence"]) == (
        "cpu_hog",
        hog.pid,
        "high",
    )
    assert {"jvm", "thread_leak", "cpu_spike"} <= ruled_out(report)
    assert missing(report)["pidstat"] == "pidstat is not installed"


def test_a_hog_is_linked_to_its_own_deploy_and_its_secret_stays_out(cli, lab):
    now = datetime.now(UTC).isoformat()
    records = [{"time": now, "service": name, "version": "2.3"} for name in ("render", "billing")]
    Path("deploys.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("firsthand.toml").write_text('deploys = "deploys.jsonl"')
    script = lab.folder / "render.sh"
    script.write_text("while :; do :; done")
    hog = lab.run("sh", script, "--password", "hunter2")
    report = cli.diagnose("HighCPU", code=0)
    assert (report["cause"]["subject"]["pid"], report["cause"]["subject"]["deploy"]) == (
        hog.pid,
        "render 2.3",
    )
    raw = cli.run("show", report["run"], "--raw", "processes").stdout
    assert "--password [redacted]" in raw and "hunter2" not in raw + json.dumps(report)


def test_two_hogs_are_both_named_for_a_load_alert(cli, lab):
    hogs = {lab.python(then=SPIN, name=name).pid for name in ("one", "two")}
    report = cli.diagnose("LoadAverageHigh", code=0)
    assert {
        h["subject"]["pid"] for h in [report["cause"], *report["alternatives"]] if h["verified"]
    } == hogs


def test_a_throttled_cgroup_is_named(cli, lab):
    group = lab.cgroup("cpu", {"cpu.cfs_quota_us": 20000}, {"cpu.max": "20000 100000"})
    job = lab.python(then=SPIN, cgroup=group)
    cause = cli.diagnose("CPUThrottlingHigh", code=0)["cause"]
    assert (cause["kind"], cause["subject"]["pid"]) == ("cpu_throttled", job.pid)
    assert cause["subject"]["cgroup"].endswith(group.name)


def test_a_tool_that_hangs_or_fails_is_a_gap(cli, lab):
    lab.tool("top", "exec sleep 60")
    cli.environment["PATH"] = lab.tool("pidstat", "echo 'no such counter' >&2; exit 3")
    hog = lab.python(then=SPIN)
    report = cli.diagnose("HighCPU", code=0)
    assert report["cause"]["subject"]["pid"] == hog.pid
    assert missing(report)["top"] == "top did not finish in 8 s"
    assert missing(report)["pidstat"] == "pidstat failed with status 3: no such counter"


def test_a_quiet_host_gives_unknown_with_no_cause(cli, lab):
    labels = {"mountpoint": str(lab.tmpfs()), "service": "firsthand-absent"}
    names = [
        "HighCPU",
        "HighLoad",
        "HighMemory",
        "DiskFull",
        "InodesLow",
        "DiskIOHigh",
        "TCPErrors",
        "FDsHigh",
        "ServiceDown",
        "Odd",
    ]
    alerts = json.dumps([{"name": name, "labels": labels} for name in names])
    result = cli.run("diagnose", "-", "--json", stdin=alerts)
    runs = json.loads(result.stdout)["runs"]
    assert [(run["status"], run["cause"]) for run in runs] == [("UNKNOWN", None)] * len(names)
    assert result.returncode == 3
    assert not any("analysis" in missing(run) for run in runs)


def test_a_quiet_host_needs_no_extended_collectors(cli):
    report = cli.diagnose("HighCPU", code=3)
    assert (report["cause"], report["symptom"]) == (None, "FAIL")
    assert "collect top" not in report["done"]


def test_another_hosts_alert_is_never_answered_from_this_one(cli, lab):
    lab.python(then=SPIN)
    report = cli.diagnose("HighCPU", "--host", "db-7.invalid", code=3)
    assert (report["cause"], report["evidence"]) == (None, [])
    assert "db-7.invalid can't be reached" in report["reason"]
