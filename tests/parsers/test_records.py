"""The kernel's files and logs, and records of deploys and jobs."""

import json
from datetime import UTC

import pytest

from firsthand.parsers import changes, procfs
from firsthand.parsers.kernel import from_kmsg, oom_kills
from support.scenes import NOW, T

ID = "ab12" * 16
POD = "0a1b2c3d-1111-2222-3333-444455556666"


@pytest.mark.parametrize(
    ("path", "owner"),
    [
        ("/system.slice/nginx.service", {"unit": "nginx.service"}),
        ("/user.slice/user-1.slice/user@1.service/app.slice/x.scope", {}),
        (f"/docker/{ID}", {"container": ID[:12]}),
        (f"/kubepods/burstable/pod{POD}/{ID}", {"container": ID[:12], "pod": POD}),
        (
            f"/kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/crio-{ID}.scope",
            {"container": ID[:12], "pod": POD},
        ),
    ],
)
def test_a_cgroup_names_its_owner(path, owner):
    assert procfs.cgroup_owner(path) == owner


def test_a_command_cannot_forge_its_stat_line():
    [row] = procfs.stats(procfs.trim_stat("7 (a) R 9\n(b) S 1" + " 5" * 48 + "\n"))
    assert (row["command"], row["state"], row["ppid"]) == ("a) R 9?(b", "S", 1)


def test_mount_paths_are_unescaped():
    [mount] = procfs.mounts("1 0 8:1 / /mnt/my\\040disk ro shared:1 - ext4 /dev/a rw\n")
    assert (mount.path, mount.type, "ro" in mount.options) == ("/mnt/my disk", "ext4", True)


def test_an_oom_report_is_joined_and_a_forged_one_ignored():
    kmsg = """\
4,1,5000000,-;api invoked oom-killer: gfp_mask=0xcc0
6,2,5000000,-;memory: usage 1024kB, limit 2048kB, failcnt 3
6,3,5000000,-;oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=/a,task_memcg=/a/b,task=api,pid=9
3,4,5000000,-;Memory cgroup out of memory: Killed process 9 (my api) total-vm:9kB, \
anon-rss:8kB, file-rss:2kB
11,5,6000000,-;Out of memory: Killed process 1 (init) total-vm:9kB, anon-rss:8kB
"""
    [kill] = oom_kills(from_kmsg(kmsg, T - 100).encode(), NOW)
    assert (kill.pid, kill.command, kill.rss_bytes, kill.time.timestamp()) == (
        9,
        "my api",
        10240,
        T - 95,
    )
    assert (kill.limit_cgroup, kill.victim_cgroup, kill.limit_bytes) == ("/a", "/a/b", 2**21)


def test_a_bad_deploy_line_is_reported_and_costs_no_other():
    text = (
        '{"time": "2026-03-02T10:00:00Z", "service": "api", "version": 2}\n\noops\n{"App": "b", '
        '"ts": 1772445600}\n[7]'
    )
    found, unread = changes.deploys(text, UTC)
    assert [(r.time, r.name, r.version) for r in found] == [(NOW, "api", "2"), (NOW, "b", None)]
    assert unread == [3, 5]


@pytest.mark.parametrize(
    "line",
    [
        "2026-03-02 10:00:00 upgrade nginx:amd64 1.0-1 1.2-1",
        "2026-03-02T11:00:00+0100 SUBDEBUG Upgrade: nginx-1.2-1",
        "[2026-03-02T10:00:00+0000] [ALPM] upgraded nginx (1.0-1 -> 1.2-1)",
    ],
)
def test_package_logs(line):
    assert changes.package_changes(line, UTC) == [(NOW, "nginx", "1.2-1", None)]


def test_crontabs():
    text = (
        "# note\nMAILTO=a b c d e f g\n30 2 * * *  root  /bin/backup --all\n@hourly root sync\n"
        "@reboot root x\n"
    )
    assert changes.crontab(text, with_user=True) == [
        ("30 2 * * *", "/bin/backup --all"),
        ("0 * * * *", "sync"),
    ]
    assert changes.last_due("0 * * * *", T, UTC) == T
    assert changes.last_due("never", T, UTC) is None


@pytest.mark.parametrize("indent", [None, 2])
def test_deploys_may_be_one_array(indent):
    records = [
        {"time": "2026-03-02T10:00:00Z", "service": "api", "notes": ["x" * 2000]},
        {"service": "undated"},
        {"ts": 1772445600, "app": "web", "version": "1.4"},
    ]
    found, unread = changes.deploys(json.dumps(records, indent=indent), UTC)
    assert found == [(NOW, "api", None, None), (NOW, "web", "1.4", None)]
    assert unread == [9 if indent else 1]


def test_the_end_of_a_long_array_of_deploys_is_read():
    text = '  "service": "cut"\n },\n {\n  "ts": 1772445600,\n  "service": "web"\n }\n]\n'
    assert changes.deploys(text, UTC) == ([(NOW, "web", None, None)], [1, 2])
