"""What must not be ruled out, kept or proposed, and what must not be dropped."""

from pathlib import Path

import pytest

from firsthand import Verdict
from firsthand.diagnosis.capture import Capture, CollectorResult, Frame
from firsthand.diagnosis.report import Findings
from firsthand.extend import Integration, Subject
from firsthand.integrations.linux.collectors import proc
from firsthand.integrations.linux.facts import Descriptors, Listener, OpenFiles, Sockets
from firsthand.testing import also_installed
from support.folder_host import Folder, collect
from support.scenes import NOW, P, T, concluded, findings, hog_scene, printed, processes, reduced

ID = "ab12" * 16
KILL = "Out of memory: Killed process 7 (java) total-vm:9kB, anon-rss:8kB, file-rss:0kB"


def kernel_log(folder, uptime, journal=""):
    files = {"/proc/uptime": f"{uptime} 0", "/dev/kmsg": "6,1,0,-;Linux version 6\n"}
    seen = collect("kernel_log", Folder(folder, files, {"journalctl": journal}))
    return Capture.of("kernel_log", seen)


def booted(ago):
    frames = processes(files=lambda i: {"/proc/vmstat": "oom_kill 0\n"}).frames()
    for frame in frames:
        frame.files["/proc/stat"] += f"\nbtime {T - ago:.0f}"
    return Capture.of("processes", CollectorResult(frames, "made up"))


@pytest.mark.parametrize(("uptime", "symptom"), [(300, Verdict.UNKNOWN), (9000, Verdict.FAIL)])
def test_a_reboot_inside_the_window_rules_out_no_kill(tmp_path, uptime, symptom):
    log, counters = kernel_log(tmp_path, uptime), booted(uptime)
    unaware = Capture.of(
        "kernel_log", CollectorResult([Frame(T, {"kernel": ""})], "by an older release")
    )
    for scene in ([log], [log, counters], [counters], [unaware, counters]):
        found = findings("oom", *scene)
        assert found.symptom is symptom
        assert ("host started" in str(found.missing)) == (symptom is Verdict.UNKNOWN)
        assert not found.ruled_out or symptom is Verdict.FAIL


def test_a_kill_before_the_reboot_is_found_in_the_journal(tmp_path):
    log = kernel_log(tmp_path, 300, f"{T - 400:.6f} web-1 kernel: {KILL}\n")
    assert findings("oom", log).cause.subject.command == "java"


def test_a_check_that_crashes_leaves_nothing_but_a_gap():
    def broken(case):
        fact = case.cite("processes", "Half a thought.")
        case.symptom(True, fact)
        case.rule_out("gremlins", "gremlins", fact)
        for suspect in case.suspects:
            case.cross_check(suspect, fact, agrees=False)
        case.set_aside()
        raise KeyError("odd")

    for scene in (hog_scene(), [processes()]):
        found, whole = (concluded("cpu", *scene, extra=extra)[0] for extra in ([broken], []))
        assert found.missing[0].source == "analysis"
        assert found.model_dump(exclude={"missing"}) == whole.model_dump(exclude={"missing"})


def test_there_is_no_all_clear_when_one_of_the_kinds_own_checks_crashes():
    broken = Integration("broken")
    broken.check("cpu")(lambda _: 1 / 0)
    assert concluded("cpu", processes())[0].symptom is Verdict.FAIL
    with also_installed(broken):
        assert concluded("cpu", processes())[0].symptom is Verdict.UNKNOWN


def test_a_subject_keeps_an_extensions_fields():
    def stalled(case):
        fact = case.cite("processes", "The queue is stalled.")
        case.symptom(True, fact)
        subject = Subject(queue="mail", depth=9, since=NOW, spool=Path("/q"), port=25)
        case.propose("stall", fact.content, [fact], explains=True, next_step="", subject=subject)

    sent = concluded("other", processes(), extra=[stalled])[0].model_dump_json()
    assert Findings.model_validate_json(sent).cause.subject.model_dump() == {
        "port": 25, "queue": "mail", "depth": 9, "since": "2026-03-02T10:00:00Z", "spool": "/q",
    }  # fmt: skip


def nginx_in(folder, cgroup, init="/init.scope", parent="systemd", pids="42"):
    files = {
        "/proc/uptime": "100 100",
        "/proc/1/cgroup": f"0::{init}\n",
        "/proc/41/cmdline": parent,
        "/proc/42/stat": "42 (nginx) S 41" + " 0" * 48,
        "/proc/42/status": f"NSpid:\t{pids}\n",
        "/proc/42/environ": "SUPERVISOR_PROCESS_NAME=nginx\0",
        "/proc/42/cgroup": f"0::{cgroup}\n",
        f"/sys/fs/cgroup{cgroup}/cgroup.procs": "42\n",
    }
    [known] = proc.identify(Folder(folder, files), [42])
    more = known.model_dump(exclude={"pid", "ppid", "command", "started"})
    return P(42, "nginx", cpu=1.8, more=more)


@pytest.mark.parametrize(
    ("above", "more", "restarted"),
    [
        ("/system.slice", {}, "nginx.service"),
        ("/web.slice/web-front.slice", {}, "nginx.service"),
        ("/nested/system.slice", {"init": "/nested/init.scope"}, "nginx.service"),
        ("/user.slice/user-1000.slice/user@1000.service/app.slice", {}, None),
        (f"/system.slice/docker-{ID}.scope/system.slice", {}, None),
        (f"/docker/{ID}/system.slice", {}, None),
        ("/lxc.payload.web/system.slice", {}, None),
        ("/machine.slice/systemd-nspawn@web.service/payload/system.slice", {}, None),
        ("/machine.slice/machine-web.scope/payload/web.slice", {}, None),
        ("/system.slice", {"parent": "supervisord"}, "nginx"),
        ("/system.slice", {"parent": "supervisord", "pids": "42\t7"}, None),
    ],
)
def test_only_the_hosts_own_service_is_restarted(tmp_path, above, more, restarted):
    hog = nginx_in(tmp_path, f"{above}/nginx.service", **more)
    found, _, proposal = concluded("cpu", processes(hog))
    assert found.cause.subject.pid == 42
    assert (proposal and proposal.params["name"]) == restarted


def test_a_containers_unit_of_the_same_name_is_a_port_conflict(tmp_path):
    holder = nginx_in(tmp_path, "/lxc.payload.web/system.slice/nginx.service")
    look = Sockets(states={}, listeners=[Listener(port=80, queue=0, pid=42)], close_wait=[])
    found, _, proposal = concluded(
        "service_down",
        printed("systemd", "Id=nginx.service\nLoadState=loaded\nActiveState=failed\n"),
        reduced("network", look, look, procs=[holder]),
        labels={"unit": "nginx.service", "port": "80"},
    )
    assert (found.cause.kind, proposal) == ("port_conflict", None)


def test_no_fix_is_proposed_for_a_leak_that_was_gone_at_the_second_look():
    user = Descriptors(pid=9, count=95, earlier=90, limit=100, commonest="", commonest_count=0)
    first = reduced("open_files", OpenFiles(files=[], users=[user]), procs=[P(9, "leaky")])
    assert concluded("fd", first)[2].params["pid"] == 9
    later = reduced("open_files.later", OpenFiles(files=[], users=[]))
    found, _, proposal = concluded("fd", first, later)
    assert (found.cause, proposal) == (None, None) and "had ended" in found.conflicts[0].summary
