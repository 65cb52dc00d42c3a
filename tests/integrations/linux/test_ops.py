"""Ops actions on real processes, services and files."""

import asyncio
import gzip
import os
import re
import shutil
import signal
import subprocess
import sys
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from firsthand import RestartService, Settings, TerminateProcess, TruncateLog
from firsthand.actions.request import ActionRequest
from firsthand.config.environment import home
from firsthand.extend import ActionError, Operation
from firsthand.integrations.linux.fixes import programs
from firsthand.integrations.linux.fixes.terminate_process import TerminateAction
from firsthand.integrations.linux.fixes.truncate_log import TruncateAction
from firsthand.temporal import client
from support import managers
from support.cli import ROOT, wait_for
from support.office import DONE, REFUSED, audit_records, ending, until

UNATTENDED = "[ops]\nunattended = ['{}']\nper_host = 900\nper_fleet = 900\n"
STUBBORN = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)"


@pytest.fixture
def key():
    return uuid.uuid4().hex


async def test_a_process_is_ended_only_after_approval_and_only_once(office, lab, key):
    process = lab.python()
    asked = TerminateProcess(pid=process.pid)
    assert ending(await office.run(asked, key, dry_run=True)) == ("NEEDS_APPROVAL", "none")
    run = await office.start(asked, key)
    assert "job.py" in (await office.paused(run)).reason and process.poll() is None
    await office.decide(run)
    assert ending(await office.result(run)) == DONE and process.wait() == -signal.SIGTERM
    again = await office.run(asked, key)
    assert (*ending(again), again.repeat) == (*DONE, True)
    assert audit_records()[-1]["host"] == os.uname().nodename


async def test_a_process_that_outlasts_sigterm(office, lab, key):
    process = lab.python(STUBBORN)
    gentle = TerminateProcess(pid=process.pid, grace_seconds=0.1, force=False)
    assert ending(await office.approved(gentle, key)) == ("FAILED", "applied")
    forced = TerminateProcess(pid=process.pid, grace_seconds=0.1)
    assert ending(await office.approved(forced, f"{key}-2")) == DONE
    assert process.wait() == -signal.SIGKILL


def test_a_worker_that_dies_after_its_sigterm_sends_no_second(cli, lab, key):
    Path("firsthand.toml").write_text(UNATTENDED.format("terminate_process"))
    process = lab.python("import signal; signal.signal(15, lambda *_: print(1, flush=True))")
    command = ["act", "terminate_process", f"--param=pid={process.pid}", "--key", key]
    first = cli.start(*command, "--param=grace_seconds=5")
    wait_for(lambda: list(home().glob("journal/*.outcome.json")))
    first.kill()
    report = cli.json(*command, "--param=grace_seconds=5", code=1)
    assert report["effect"] == "applied" and "got SIGTERM, and still runs" in report["reason"]
    process.kill()
    assert process.stdout.read() == "1\n"


def with_pid(lab, pid):
    """A process that waits for a child with this pid.

    By clone3: winding the kernel's counter back would hand used pids to the other tests too.
    """
    parent = lab.python(
        f"""
        import ctypes, signal
        wanted = ctypes.c_int({pid})
        fields = (ctypes.c_uint64 * 10)()  # struct clone_args
        fields[4], fields[8], fields[9] = signal.SIGCHLD, ctypes.addressof(wanted), 1
        said = ctypes.PyDLL(None).syscall(435, fields, ctypes.c_size_t(ctypes.sizeof(fields)))
        if not said:
            os.execvp("sleep", ["sleep", "60"])
        """,
        then="os.wait()",
    )
    if parent.said != str(pid):
        pytest.skip("choosing a pid needs root and Linux 5.5")
    return parent


async def test_a_pid_that_is_reused_while_approval_waits_is_not_killed(office, lab, key):
    first = lab.run("sleep", "60")
    run = await office.start(TerminateProcess(pid=first.pid), key)
    await office.paused(run)
    first.kill()
    first.wait()
    second = with_pid(lab, first.pid)
    await office.decide(run)
    report = await office.result(run)
    assert ending(report) == REFUSED and "no longer what it was" in report.reason
    assert second.poll() is None


async def test_what_must_not_be_ended_is_refused_with_no_approval_asked(office, lab, key):
    await office.open(ops={"protected": ["sle*"]})
    threaded = lab.python(
        "import threading; t = threading.Thread(target=time.sleep, args=[60]); t.start()\n"
        "said = t.native_id"
    )
    ended = lab.run("true")
    ended.wait()
    cases = {
        "the system needs it": {"pid": 1},
        "it is Firsthand": {"pid": os.getpid()},
        "Firsthand runs in it": {"pid": os.getppid()},
        "matches sle*": {"pid": lab.run("sleep", "60").pid},
        "is a thread of": {"pid": int(threaded.said)},
        "has been reused": {"pid": threaded.pid, "started": datetime.now(UTC) - timedelta(hours=1)},
        "No process has": {"pid": ended.pid},
        "acts only on": {"pid": threaded.pid, "host": "elsewhere.invalid"},
    }
    for said, fields in cases.items():
        report = await office.run(TerminateProcess(**fields), key + said, dry_run=True)
        assert ending(report) == REFUSED and said in report.reason, said
    await office.open(ops={"allow": ["truncate_log"]})
    assert "not in ops.allow" in (await office.run(TerminateProcess(pid=threaded.pid), key)).reason


def ruling(action, params):
    op = Operation("fh0123456789", "k", "r", action.canonical(params), "bob")
    return action.rules(replace(op, seen=action.observe(op)))


def test_a_process_is_protected_by_its_whole_name_and_by_its_script(lab):
    (program := lab.folder / "billing-reconciler").symlink_to(shutil.which("sh"))
    long_name = lab.run(program, "-c", "echo; sleep 60; true")
    long_name.stdout.readline()
    action = TerminateAction(Settings(ops={"protected": ["billing-reconciler", "payroll.py"]}))
    processes = [long_name, lab.python(name="payroll"), lab.python(name="init")]
    decisions = [ruling(action, TerminateProcess(pid=p.pid)).decision for p in processes]
    assert decisions == ["deny", "deny", "ask"]


@pytest.mark.parametrize("manager", [managers.supervisor, managers.systemd])
async def test_a_service_is_restarted_through_its_manager(office, lab, key, manager):
    script, starts, broken = (lab.folder / name for name in ("web.sh", "starts", "broken"))
    script.write_text(f"echo $$ >> {starts}\n[ -e {broken} ] && exit 3\nexec sleep 60\n")
    ops = await asyncio.to_thread(manager, lab, web=f"/bin/sh {script}", sshd="/bin/sleep 60")
    await office.open(ops=ops)
    old = int(await until(lambda: starts.exists() and starts.read_text()))
    killing = await office.run(TerminateProcess(pid=old), key)
    assert ending(killing) == REFUSED and "restart_service --param name=web" in killing.reason
    for name, said in {"sshd": "is protected", "all": "has no service"}.items():
        assert said in (await office.run(RestartService(name=name), key)).reason
    report = await office.approved(RestartService(name="web"), key)
    assert ending(report) == DONE and report.params["manager"] == manager.__name__
    assert report.observed.version != report.verification.version
    same = RestartService(name=report.params["name"], manager=manager.__name__)
    assert ending(await office.run(same, key)) == DONE
    assert starts.read_text().split() == [str(old), str(report.verification.facts["pid"])]
    broken.touch()
    assert ending(await office.approved(same, f"{key}-2")) == ("FAILED", "applied")


async def test_a_log_is_archived_and_emptied_while_it_is_written(office, lab, key):
    log = lab.folder / "app.log"
    log.write_text("".join(f"{number}\n" for number in range(400_000)))
    writer = lab.python(
        f"log = open({str(log)!r}, 'a', buffering=1)",
        "for number in range(400_000, 500_000): log.write(f'{number}\\n'); time.sleep(0.001)",
    )
    await office.open(ops={"log_paths": [str(lab.folder)], "unattended": ["truncate_log"]})
    report = await office.run(TruncateLog(path=str(log)), key)
    assert ending(report) == ending(await office.run(TruncateLog(path=str(log)), key)) == DONE
    await until(lambda: log.stat().st_size)
    writer.kill()
    [archive] = lab.folder.glob("*.gz")
    lines = (gzip.decompress(archive.read_bytes()) + log.read_bytes()).split()
    lost = int(lines[-1]) + 1 - len(lines)
    assert lost == 0 if report.verification.facts["collapsed"] else 0 <= lost < 50
    assert lines[0] == b"0" and log.stat().st_size < archive.stat().st_size
    archive.write_bytes(archive.read_bytes()[:1000])
    assert "damaged" in (await office.run(TruncateLog(path=str(log)), key)).reason


def test_a_log_that_is_rotated_during_the_copy_keeps_its_new_lines(tmp_path):
    (log := tmp_path / "app.log").write_text("old\n" * 5000)
    action, params = TruncateAction(Settings()), TruncateLog(path=str(log))
    op = Operation("fh0123456789", "k", "r", params, "bob")

    def rotate(facts):
        if "sha256" in facts:
            log.write_text("new\n" * 6000)

    with pytest.raises(ActionError, match="something else has truncated it"):
        action.act(replace(op, seen=action.observe(op)), rotate)
    assert log.read_text() == "new\n" * 6000 and not list(tmp_path.glob("*.gz"))


async def test_only_a_plain_file_inside_the_allowed_paths_is_truncated(office, tmp_path, key):
    (logs := tmp_path / "logs").mkdir()
    (tmp_path / "logs2").mkdir()
    for name in ("secret", "logs2/a.log", "logs/kept.log"):
        (tmp_path / name).write_text("text")
    (logs / "link.log").symlink_to(tmp_path / "secret")
    (logs / "hard.log").hardlink_to(tmp_path / "secret")
    os.mkfifo(logs / "pipe.log")
    ops = {"log_paths": [str(logs), str(tmp_path / "home")], "protected": [str(logs / "kept*")]}
    await office.open(ops=ops | {"unattended": ["truncate_log"]})
    cases = {
        "logs/../secret": "outside",
        "logs/link.log": "outside",
        "logs2/a.log": "outside",
        "logs/hard.log": "one name",
        "logs/pipe.log": "not a plain file",
        "logs/kept.log": "is protected",
        "logs/absent.log": "No such file",
        "home/audit.jsonl": "own state",
    }
    for name, said in cases.items():
        report = await office.run(TruncateLog(path=f"{tmp_path}/{name}"), key + name)
        assert ending(report) == REFUSED and said in report.reason, name
    assert (tmp_path / "secret").read_text() == "text"


@pytest.mark.parametrize("pattern", ["log/app", "log/*.kept", "log/app/a.kept", "l?g/app/*", "app"])
def test_a_path_stays_protected_behind_a_link(tmp_path, pattern):
    (real := tmp_path / "data/logs").joinpath("app").mkdir(parents=True)
    (tmp_path / "log").symlink_to(real)
    (tmp_path / "app").symlink_to(real / "app")
    for name in ("app/a.kept", "other.log"):
        (real / name).write_text("text")
    ops = {"log_paths": [f"{tmp_path}/log"], "protected": [f"{tmp_path}/{pattern}"]}
    action = TruncateAction(Settings(ops=ops))
    assert "is protected" in ruling(action, TruncateLog(path=f"{real}/app/a.kept")).reason
    assert ruling(action, TruncateLog(path=f"{real}/other.log")).decision == "ask"


async def test_with_no_room_for_the_archive_the_log_stays_whole(office, lab, key):
    log = lab.tmpfs("size=4m") / "app.log"
    log.write_bytes(data := os.urandom(3 * 2**20))
    ops = {"log_paths": [str(log.parent)], "unattended": ["truncate_log"]}
    await office.open(ops=ops)
    report = await office.run(TruncateLog(path=str(log)), key)
    assert ending(report) == REFUSED and "ops.archive" in report.reason
    assert list(log.parent.iterdir()) == [log] and log.read_bytes() == data
    await office.open(ops=ops | {"archive": str(lab.folder / "old")})
    assert ending(await office.run(TruncateLog(path=str(log)), key)) == DONE
    [archive] = lab.folder.glob("old/*")
    assert gzip.decompress(archive.read_bytes()) == data and not log.read_bytes()


def rollback(folder, script='echo "$1" >> "$0"'):
    return {
        "command": ["sh", "-c", script, f"{folder}/versions", "{version}"],
        "check": ["grep", "-qxF", "-e", "{version}", f"{folder}/versions"],
        "parameters": {"version": {"pattern": ".+"}},
        "check_seconds": 0.5,
    }


async def run_book(office, name, key, **params):
    request = ActionRequest(action=name, params=params, key=key, requester="bob")
    return await client.submit(office.client, request, office.queue)


async def test_a_runbook_succeeds_by_its_check_alone(office, tmp_path, key):
    books = {
        "rollback": rollback(tmp_path),
        "lie": rollback(tmp_path, "true"),
        "crash": rollback(tmp_path, "echo token=hunter2 $STRIPE_API_KEY.; exit 3"),
    }
    await office.open(runbooks=books, ops={"unattended": list(books)})
    odd = "1.2; touch $(pwd)/x {version}"
    for _ in range(2):
        assert ending(await run_book(office, "rollback", key, version=odd)) == DONE
    assert (tmp_path / "versions").read_text() == f"{odd}\n"
    assert ending(await run_book(office, "lie", key, version="2")) == ("FAILED", "applied")
    crash = await run_book(office, "crash", key, version=odd)
    assert ending(crash) == ("FAILED", "applied") and "3 (token=[redacted] .)" in crash.reason
    assert "not start with -" in (await run_book(office, "rollback", key, version="-f")).reason


def test_a_program_gets_none_of_firsthands_own_keys(monkeypatch):
    manual = (ROOT / "docs/reference/configuration.md").read_text()
    keys = set(re.findall(r"`([A-Z_]+_(?:KEYS?|TOKEN|SECRET))`", manual))
    assert {"STRIPE_API_KEY", "FIRSTHAND_ENCRYPTION_KEYS"} < keys
    for name in keys:
        monkeypatch.setenv(name, "ours")
        monkeypatch.setenv(f"{name}_FILE", "ours")
    monkeypatch.setenv("DEPLOY_TOKEN", "theirs")
    seen = programs.run(["env"], 5).output
    assert re.findall(r"(?m)^\w+=(?:ours|theirs)$", seen) == ["DEPLOY_TOKEN=theirs"]


async def test_a_runbook_that_was_edited_while_approval_waited_is_refused(office, tmp_path, key):
    await office.open(runbooks={"edited": rollback(tmp_path, "true")})
    request = ActionRequest(
        action="edited", params={"version": "1"}, key=key, requester="bob", wait=False
    )
    run = (await client.submit(office.client, request, office.queue)).run
    await office.paused(run)
    await office.open(runbooks={"edited": rollback(tmp_path)})
    await office.decide(run)
    assert ending(await office.result(run)) == REFUSED and not (tmp_path / "versions").exists()


@pytest.mark.parametrize("settled_by", ["the host", "a person"])
def test_a_claim_with_no_outcome_is_unknown_until_it_is_settled(cli, tmp_path, key, settled_by):
    book = rollback(tmp_path, 'echo ran >> "$0"; [ -e "$0.ok" ] && echo "$1" >> "$0" || sleep 2')
    lines = [f"{name} = {book[name]!r}" for name in ("command", "check", "check_seconds")]
    Path("firsthand.toml").write_text(
        UNATTENDED.format("slow")
        + "[runbooks.slow]\n"
        + "\n".join([*lines, f"resource = '{key}'", "parameters.version = {}"])
    )
    command, versions = ["act", "slow", "--param", "version=7", "--key", key], tmp_path / "versions"
    first = cli.start(*command)
    wait_for(versions.exists)
    first.kill()
    report = cli.json(*command, code=3)
    assert report["effect"] == "unknown" and "cut short" in report["reason"]
    if settled_by == "the host":
        versions.write_text("ran\n7\n")
        assert cli.json("recheck", report["run"], code=0)["attestation"] is None
        assert versions.read_text() == "ran\n7\n"
    else:
        cli.json("resolve", report["run"], "--effect", "none", "--by", "alice", code=1)
        (tmp_path / "versions.ok").touch()
        cli.json(*command, code=0)
        assert versions.read_text() == "ran\nran\n7\n"


def test_a_claim_is_made_by_one_of_many_processes(tmp_path):
    code = f"""
import sys, time, pathlib
from firsthand.hosts.journal import Entry, Journal
journal = Journal(pathlib.Path({str(tmp_path)!r}))
print(flush=True); sys.stdin.read()
for key in range(40):
    with journal.claim(str(key), Entry(request="r", what="w", at=0, before={{}}), 9e9) as mine:
        print(*[key] * mine)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(3)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    won = [int(key) for racer in racers for key in racer.stdout.read().split()]
    assert [racer.wait() for racer in racers] == [0] * 3 and sorted(won) == list(range(40))
