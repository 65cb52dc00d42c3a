"""Real memory faults, inside cgroups of their own."""

import os

import pytest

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
