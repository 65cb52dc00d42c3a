import json
import os
import signal
import socket
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from support import scenes
from support.cli import FIRSTHAND, Cli, read_until
from support.faults import SPIN


@pytest.mark.alone
def test_a_recording_gives_the_same_diagnosis_after_the_fault_is_gone(cli, lab):
    hog = lab.python(then=SPIN)
    live = cli.diagnose("HighCPU", "--record", "rec", code=0)
    hog.kill()
    replayed = cli.json("diagnose", "--from", "rec", code=0)
    assert {k for k in live if live[k] != replayed[k]} <= {"run", "done", "route"}
    assert cli.json("show", live["run"], code=0) == live
    assert cli.json("runs")["runs"][0]["run"] == replayed["run"]


def test_the_report_leads_with_the_cause_and_fits_a_screen(cli, tmp_path):
    scene = [
        *scenes.hog_scene()[:2],
        scenes.logs("2026-03-02T09:59:00Z ERROR [bold]a[/b] \x07\x9b2J"),
    ]
    cli.environment |= {"FORCE_COLOR": "1", "NO_COLOR": "1", "TERM": "dumb", "COLUMNS": "80"}
    lines = cli.run("diagnose", "--from", scenes.record(tmp_path / "r", scene)).stdout.splitlines()
    assert lines[0].startswith("SUCCEEDED") and lines[1].split()[:3] == ["Cause", "pid", "4242"]
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "[bold]a[/b] ??2J" in " ".join(" ".join(lines).split())


def test_a_damaged_capture_is_a_gap(cli, tmp_path):
    folder = scenes.record(tmp_path / "r", scenes.hog_scene())
    (folder / "resample.json").write_text('{"collector": "resample", "raw": "AAAA"}')
    (folder / "logs.json").write_text("{")
    report = cli.json("diagnose", "--from", folder, code=0)
    assert {"resample", "logs"} <= {gap["source"] for gap in report["missing"]}


def test_parse_prints_json_or_a_table():
    with Cli() as cli:
        assert cli.run("parse", "ps", "-", stdin="PID CMD\n1 init\n").stdout.split() == [
            "pid",
            "command",
            "1",
            "init",
        ]
        Path("a.log").write_text("2026-03-02 17:00:00 WARN a\n2026-03-02 17:00:01 INFO b\n")
        found = cli.json("parse", "log", "a.log", "--tz", "+08:00", "--match", "WARN", code=0)
        window = "--since", "2026-03-02 17:00:01", "--until", "1m"
        [late] = cli.json("parse", "log", "a.log", "--tz", "+08:00", *window, code=0)["rows"]
    assert late["message"] == "INFO b"
    assert found["rows"] == [
        {"timestamp": "2026-03-02T09:00:00Z", "level": "warning", "message": "WARN a"}
    ]


def test_it_tells_its_version_and_no_summary_in_its_help_is_cut():
    with Cli(COLUMNS="80") as cli:
        assert cli.run("--version").stdout == f"firsthand {version('firsthand')}\n"
        commands = cli.run("-h").stdout.partition("Commands:")[2]
    assert "diagnose" in commands and "..." not in commands


def test_a_name_is_printed_in_an_ascii_locale():
    with Cli(FIRSTHAND, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0") as cli:
        assert cli.run("parse", "ps", "-", stdin="PID CMD\n1 caf\u00e9\n").stdout.endswith("caf?\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("diagnose", "either a payload file or --alert"),
        ("diagnose absent.json", "No such file"),
        ("diagnose HighCPU", "write --alert HighCPU"),
        ("refund ch_1", "Missing option '--amount'"),
        ("diagnose note.txt", "not JSON"),
        ("diagnose --alert A --label x", "KEY=VALUE"),
        ("diagnose --alert A --record .", "not empty"),
        ("diagnose --from .", "no recording"),
        ("diagnose --from rec --alert DiskFull", "another alert"),
        ("diagnose --from later", "Upgrade Firsthand"),
        ("--config note.txt runs", "not valid TOML"),
        ("parse top note.txt", "no top report"),
        ("parse htop note.txt", "Choose one of"),
        ("parse log note.txt --tz Mars", "no time zone"),
    ],
)
def test_bad_input_exits_with_2_and_starts_nothing(tmp_path, arguments, message):
    Path("note.txt").write_text("hello")
    scenes.record(tmp_path / "rec", [])
    manifest = scenes.record(tmp_path / "later", []) / "recording.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    with Cli() as cli:
        assert message in cli.json(*arguments.split(), code=2)["error"]
    assert not (tmp_path / "home").exists()


def test_an_unknown_run_or_server_is_explained(cli):
    assert "`firsthand runs` lists them" in cli.json("show", "nope", code=2)["error"]
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cli.environment["TEMPORAL_ADDRESS"] = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "(Connection refused). Check TEMPORAL_ADDRESS" in cli.json("runs", code=2)["error"]


def test_doctor_tries_each_part(cli, model, lab):
    cli.environment["PATH"] = str(lab.folder)
    model.script = [{"kind": "cpu"}]
    checks = {check["name"]: check["status"] for check in cli.json("doctor", code=0)["checks"]}
    assert [checks[name] for name in ("engine", "temporal", "model", "processes", "iostat")] == [
        "ok"
    ] * 4 + ["limited"]


def test_the_server_gets_a_user_and_a_home_and_its_cause_of_failure_is_shown(lab):
    wrapped = "could not build arguments: " * 100
    path = lab.tool("temporal", f'echo "Error: {wrapped}as $USER in $HOME" >&2; exit 1')
    with Cli(PATH=path, USER="", HOME="") as cli:
        said = cli.json("runs", code=2)["error"]
    assert f"as {os.getuid()} in {os.environ['FIRSTHAND_HOME']})" in said and len(said) < 600


def test_a_namespace_with_no_address_is_not_ignored_in_silence():
    with Cli(TEMPORAL_NAMESPACE="prod", FIRSTHAND_HOME=os.devnull) as cli:
        assert "TEMPORAL_ADDRESS is not set" in cli.run("runs").stderr


def test_ctrl_c_during_the_imports_ends_quietly():
    Path("typer.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    ended = subprocess.run([*FIRSTHAND, "runs"], capture_output=True, preexec_fn=restore)
    assert (ended.returncode, ended.stderr) == (130, b"")


def test_a_signal_during_the_download_leaves_nothing_behind(tmp_path):
    Path("rattler.py").write_text(
        "import asyncio\n"
        "class Gateway:\n"
        "    def __init__(self, cache_dir): cache_dir.mkdir()\n"
        "class VirtualPackage: detect = list\n"
        "async def solve(*args, **options): await asyncio.sleep(60)\n"
    )
    (tmp_path / "firsthand/download/index").mkdir(parents=True)  # from a command that was killed
    with Cli(PATH="", XDG_CACHE_HOME=str(tmp_path)) as cli:
        command = cli.start("runs")
        read_until(command.stderr, "Downloading")
        command.terminate()
        assert (command.communicate(timeout=30), command.returncode) == (("", ""), 143)
    assert not (tmp_path / "firsthand/download").exists()


def test_a_reader_that_leaves_changes_neither_the_run_nor_its_exit_code(cli):
    assert cli.json("ledger", "add", "p", "--amount", "5", "--currency", "USD", code=0)
    refund = cli.start("refund", "p", "--amount", "5", "--currency", "USD", "--key", os.getpid())
    refund.stdout.close()
    refund.stderr.close()
    assert refund.wait(60) == 0


def test_output_that_is_lost_to_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        ended = subprocess.run([*FIRSTHAND, "--help"], stdout=full, stderr=subprocess.PIPE)
    assert ended.returncode == 120
    assert ended.stderr == b"firsthand: Can't write the output: No space left on device.\n"
