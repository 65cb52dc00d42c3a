"""After an action, the symptom is judged on what was fixed. The rest is only mentioned."""

import pytest

from firsthand import Alert, Verdict
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.case import Case, Thresholds
from firsthand.diagnosis.fixed import Fixed
from firsthand.integrations.linux.facts import (
    Cgroup,
    Cgroups,
    Descriptors,
    Filesystem,
    Filesystems,
    OpenFiles,
)
from support.scenes import GIB, NOW, WINDOW, P, printed, processes, reduced

WEB = {"unit": "web.service", "supervisor": "systemd:web.service"}


def after(kind, subject, *captures, name="Test", **labels):
    """The symptom, and what is said of the rest."""
    alert, captured = Alert(name=name, labels=labels), {c.collector: c for c in captures}
    fixed = Fixed(subject=subject, since=NOW.timestamp() - 60)
    found = assess(Case(alert, kind, WINDOW, Thresholds(), captured, fixed=fixed)).findings
    assert "analysis" not in str(found.missing)
    return found.symptom, " ".join(e.content for e in found.evidence if e.id in found.elsewhere)


def holding(*counts, blind=""):
    users = [
        Descriptors(pid=p.pid, count=n, earlier=n, limit=100, commonest="", commonest_count=0)
        for p, n in counts
    ]
    found = OpenFiles(files=[], users=users)
    return reduced("open_files", found, procs=[p for p, _ in counts], blind=blind)


@pytest.mark.parametrize(
    ("was", "now", "count", "symptom"),
    [
        ({}, P(10, "app", age=5), 95, Verdict.PASS),  # something started it again
        ({}, P(10, "other", age=5), 95, Verdict.FAIL),
        (WEB, P(10, "app", age=5, more=WEB), 5, Verdict.FAIL),
        (WEB, P(10, "app", age=5, more=WEB), 95, Verdict.PASS),
        (WEB, P(11, "worker", age=5, more={"unit": "web.service"}), 95, Verdict.PASS),
    ],
)
def test_descriptors_are_judged_on_the_successor(was, now, count, symptom):
    scene = holding((P(7, "app"), 90), (now, count))
    found, rest = after("fd", {"pid": 9, "command": "app"} | was, scene)
    assert found is symptom and "pid 7 (app) has 90" in rest


def test_a_successor_that_may_be_out_of_sight_is_not_taken_to_be_well():
    scene = holding((P(7, "app"), 5), blind="permission denied")
    assert after("fd", {"pid": 9, "command": "app"} | WEB, scene)[0] is Verdict.UNKNOWN


def test_another_full_disk_is_only_mentioned():
    def disk(mount, used):
        sizes = {"used_bytes": used, "available_bytes": 100 - used, "inodes": 9, "inodes_used": 1}
        return Filesystem(mount=mount, source="a", type="ext4", device=used, **sizes)

    scene = reduced("filesystems", Filesystems(mounted=[disk("/logs", 10), disk("/old", 90)]))
    assert after("disk_space", {"mount": "/logs"}, scene) == (Verdict.FAIL, "/old is 90% full.")
    assert after("disk_space", {"mount": "/old"}, scene) == (Verdict.PASS, "")


def test_another_cgroup_at_its_limit_is_only_mentioned():
    def look(periods):
        limits = {"memory_limit": GIB, "anon_bytes": GIB, "cpu_limit": 0.1}
        group = Cgroup(path="/batch", pids=[7], periods=periods, throttled=periods, **limits)
        return Cgroups(limited=[group])

    scene = processes(P(7, "batch", rss=GIB)), reduced("cgroups", look(0), look(20))
    for kind in ("memory", "cpu"):
        symptom, rest = after(kind, {"pid": 9, "command": "app"}, *scene)
        assert symptom is Verdict.FAIL and "/batch" in rest
        assert after(kind, {"pid": 7, "cgroup": "/batch"}, *scene) == (Verdict.PASS, "")


def test_a_restarted_service_that_runs_is_fixed_though_its_alert_could_not_be_cleared():
    scene = printed("systemd", "Id=nginx.service\nLoadState=loaded\nActiveState=active\n")
    subject = {"unit": "nginx.service"}
    assert after("service_down", subject, scene, name="NginxDown", **subject)[0] is Verdict.FAIL
