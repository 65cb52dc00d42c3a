"""Real memory faults, inside cgroups of their own."""

import os

import pytest

from support.cli import ruled_out
from support.faults import MIB

pytestmark = pytest.mark.alone


def test_a_small_leak_is_named_beside_a_large_steady_process(cli, lab):
    group = lab.memory_cgroup(600 * MIB)
    lab.python("held = b'x' * 300 * 2**20", name="steady", cgroup=group)
    leak = lab.python(
        "held = []", "while True: held.append(b'x' * 200_000); time.sleep(.1)", cgroup=group
    )
    cause = cli.diagnose("HighMemory", code=0)["cause"]
    assert (cause["kind"], cause["subject"]["pid"], cause["confidence"]) == (
        "memory_leak",
        leak.pid,
        "high",
    )


def test_the_holder_of_a_full_cgroup_is_named(cli, lab):
    holder = lab.python("held = b'x' * 175 * 2**20", cgroup=lab.memory_cgroup(200 * MIB))
    cause = cli.diagnose("HighMemory", code=0)["cause"]
    assert (cause["kind"], cause["subject"]["pid"]) == ("memory_hog", holder.pid)


def test_tmpfs_is_a_fault_and_page_cache_is_not(cli, lab):
    group, write = (
        lab.memory_cgroup(200 * MIB),
        "f = open({!r}, 'wb', 0)\nfor _ in range(175): f.write(bytes(2**20))",
    )
    if os.major(lab.folder.stat().st_dev):
        lab.python(write.format(str(lab.folder / "cached")), name="cache", cgroup=group)
        assert "page_cache" in ruled_out(cli.diagnose("HighMemory", code=3))
    file = lab.tmpfs("size=190m") / "blob"
    lab.python(write.format(str(file)), cgroup=group)
    cause = cli.diagnose("HighMemory", code=0)["cause"]
    assert (cause["kind"], cause["subject"]["path"]) == ("tmpfs_usage", str(file))


def test_an_oom_victim_is_named_after_it_has_restarted(cli, lab):
    if not os.access("/dev/kmsg", os.R_OK):
        pytest.skip("the kernel log can't be read")
    group = lab.memory_cgroup(64 * MIB)
    lab.python("held = b'x' * 200 * 2**20", name="survivor")
    victim = lab.python(then="held = b'x' * 200 * 2**20", cgroup=group)
    assert victim.wait() == -9
    lab.python(cgroup=group)
    cause = cli.diagnose("OOMKill", code=0)["cause"]
    assert (cause["kind"], cause["subject"]["pid"], cause["confidence"]) == (
        "oom_kill_cgroup",
        victim.pid,
        "high",
    )
    assert "limit of 64.0 MiB" in cause["summary"]
