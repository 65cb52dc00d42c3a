"""examples/firsthand-spool, installed beside Firsthand, on a real spool with a real worker."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from support.cli import FIRSTHAND, ROOT, Cli, assert_sound, missing
from support.faults import fill

PACKAGE = ROOT / "examples/firsthand-spool"
WEBHOOK = {
    "labels": {"alertname": "MailDiskQueueFull", "spool": "mail", "instance": "exporter:9100"},
    "generatorURL": f"http://prometheus:9090/graph?g0.expr={quote_plus('spool_jobs > 10')}",
}
WORKER = """
from pathlib import Path
while not time.sleep(0.05):
    for job in sorted(Path({folder!r}).glob("*.job"))[:1]:
        try:
            Path({output!r}, job.stem).write_text(str(int(job.read_text())))
            job.unlink()
        except (OSError, ValueError) as error:
            job.with_suffix(".error").write_text(str(error))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*pip, PACKAGE], check=True)
    return str(folder)


@pytest.fixture
def cli(address, site):
    with Cli(FIRSTHAND, TEMPORAL_ADDRESS=address, PYTHONPATH=site) as found:
        yield found


def start_spool(lab, output, first="1", ops=""):
    (folder := lab.folder / "spool").mkdir()
    for number in range(40):
        (folder / f"{number:03}.job").write_text("1" if number else first)
    lab.python(then=WORKER.format(folder=str(folder), output=str(output)))
    Path("alert.json").write_text(json.dumps(WEBHOOK))
    Path("firsthand.toml").write_text(
        f"[spool.mail]\nfolder = '{folder}'\noutput = '{output}'\n"
        f"[ops]\nlog_paths = ['{output}']\narchive = '{lab.folder}/archive'\n"
        f"per_host = 900\nper_fleet = 900\n{ops}"
    )
    return folder


def test_it_is_short():
    files = [PACKAGE / "pyproject.toml", *PACKAGE.glob("*.py")]
    assert sum(len(file.read_text().splitlines()) for file in files) < 150


def test_its_alert_is_routed_and_its_own_fix_is_approved_and_verified(cli, lab):
    (output := lab.folder / "out").mkdir()
    folder = start_spool(lab, output, first="not a number")
    [row] = cli.json("parse", "alerts", "alert.json")["rows"]
    assert (row["kind"], row["target"]) == ("backlog", {"type": "spool", "id": "mail"})
    waiting = cli.json("diagnose", "alert.json", "--fix", code=4)
    assert waiting["proposal"]["params"] == {"spool": "mail", "job": "000"}
    assert (folder / "000.job").exists()
    done = cli.json("approve", waiting["run"], "--by", "alice", code=0)
    assert (done["effect"], done["after"]["symptom"]) == ("applied", "FAIL")
    assert len(list(folder.glob("000.*"))) == 2 and (output / "001").exists()
    calm = cli.json("diagnose", "--target", "spool:mail", code=3)
    assert (calm["kind"], calm["symptom"]) == ("overview", "FAIL")


@pytest.mark.parametrize(
    ("rule", "status"),
    [("allow = ['truncate_log']", "FAILED"), ("unattended = ['set_job_aside']", "SUCCEEDED")],
)
def test_the_ops_settings_bind_its_action(cli, lab, rule, status):
    (output := lab.folder / "out").mkdir()
    folder = start_spool(lab, output, first="not a number", ops=rule)
    assert (
        json.loads(cli.run("diagnose", "alert.json", "--fix", "--json").stdout)["status"] == status
    )
    assert (folder / "000.job").exists() == (status == "FAILED")


def test_its_chain_crosses_to_the_host_and_the_fix_there_is_verified_at_the_spool(cli, lab):
    log = fill((output := lab.tmpfs()) / "app.log", 32)
    start_spool(lab, output)
    found = cli.json("diagnose", "alert.json", "--record", "recording", code=0)
    assert_sound(found)
    spool, host = {"type": "spool", "id": "mail"}, {"type": "host", "id": "localhost"}
    assert [link["target"] for link in found["chain"]] == [spool, host]
    assert (found["cause"]["target"], found["cause"]["subject"]["path"]) == (host, str(log))
    evidence = {item["id"]: item for item in found["evidence"]}
    for link in found["chain"]:
        assert {evidence[cite]["target"]["type"] for cite in link["cites"]} == {
            link["target"]["type"]
        }
    raw = evidence[found["cause"]["cites"][0]]["capture"]
    assert str(log) in cli.run("show", found["run"], "--raw", raw).stdout

    waiting = cli.json("diagnose", "alert.json", "--fix", code=4)
    done = cli.json("approve", waiting["run"], "--by", "alice", code=0)
    assert (done["action"]["action"], log.stat().st_size) == ("truncate_log", 0)
    assert (done["after"]["target"], done["after"]["symptom"]) == (spool, "FAIL")

    shown = " ".join(cli.run("diagnose", "--from", "recording").stdout.split())
    assert "Chain 1. spool mail: Its worker writes to" in shown and "2. host localhost: " in shown


def test_what_is_not_configured_or_installed_is_named(cli, address):
    Path("alert.json").write_text(json.dumps(WEBHOOK | {"host": "localhost"}))
    found = cli.json("diagnose", "alert.json", code=3)
    assert found["target"] == {"type": "spool", "id": None}
    assert "[spool.NAME]" in missing(found)["spool"]
    Path("firsthand.toml").write_text("[spool.mail]\nfolder = '/a'\noutptu = '/b'")
    assert "spool.mail.outptu" in cli.run("doctor").stderr
    without = Cli(TEMPORAL_ADDRESS=address)
    assert "spool: unknown key" in without.run("doctor").stderr
    Path("firsthand.toml").unlink()
    assert "An integration for spool" in without.json("diagnose", "alert.json", code=3)["needs"]
    assert "choose from: endpoint, host" in without.run("diagnose", "--target", "spool:mail").stderr
