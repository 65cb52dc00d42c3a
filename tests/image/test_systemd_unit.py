"""The unit and its drop-in, under a real systemd that is the first process of a container."""

import pytest

from support import containers
from support.cli import ROOT
from support.cluster.namespace import wait_until
from support.containers import firsthand, wait_for_pod

# It knows only these units, so that nothing runs which would set up the machine itself. Mounted in
# a new namespace, each cgroup hierarchy shows only the container's part.
BOOT = """
mkdir -p /run/units /run/systemd/journal && cd /run/units
cp /shipped/firsthand-host.service /lib/systemd/system/systemd-journald.socket .
printf '[Unit]\\nDefaultDependencies=no\\n[Service]\\nType=notify\\nSockets=systemd-journald.socket
StandardOutput=null\\nExecStart=/lib/systemd/systemd-journald' >systemd-journald.service
printf '[Unit]\\nWants=systemd-journald.service' >sysinit.target
printf '[Service]\\nExecStart=sleep 600\\nUser=nobody' >shop.service
printf '[Unit]\\nWants=firsthand-host.service shop.service' >default.target
printf 'HOST_NAME=web-1\\nTEMPORAL_ADDRESS=temporal:7233' >/etc/firsthand/host.env
mount -t tmpfs cgroups /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir systemd devices
mount -t cgroup -o none,name=systemd cgroup systemd
mount -t cgroup -o devices cgroup devices
exec env -i container=test SYSTEMD_UNIT_PATH=/run/units /lib/systemd/systemd
"""
CAPABILITIES = ["SYS_ADMIN", "DAC_READ_SEARCH", "SYS_PTRACE", "SYSLOG", "PERFMON"]
CONFIG = '[[fleet]]\nhosts = ["web-1"]\nvia = "worker"\n'


def shell(kube, name, script, stdin=""):
    return kube.kubectl("exec", "--stdin", name, "--", "sh", "-ec", script, stdin=stdin).strip()


def status_of_worker(kube):
    text = shell(kube, "host", "cat /proc/$(systemctl show -P MainPID firsthand-host)/status")
    return {line.split(":")[0]: line.split()[1] for line in text.splitlines() if line.split()[1:]}


@pytest.fixture
def host(kube):
    kube.apply(*containers.temporal("--namespace=hosts"))
    wait_for_pod(kube, "temporal")
    variables = {"TEMPORAL_ADDRESS": "temporal:7233", "TEMPORAL_NAMESPACE": "hosts"}
    kube.apply(
        containers.pod(
            "host",
            {"/shipped": ROOT / "docker/systemd", "/run": {"emptyDir": {"medium": "Memory"}}},
            {"hostname": "web-1"},
            image="localhost/firsthand-systemd:test",
            command=["unshare", "--cgroup", "sh", "-ec", BOOT],
            securityContext={"capabilities": {"add": CAPABILITIES}},
        ),
        containers.pod(
            "operator",
            {"/work": {"emptyDir": {}}},
            command=["sleep", "600"],
            workingDir="/work",
            env=[{"name": name, "value": value} for name, value in variables.items()],
        ),
    )
    for name in ("host", "operator"):
        wait_for_pod(kube, name)
    shell(kube, "operator", "cat >firsthand.toml", CONFIG)
    wait_until(lambda: shell(kube, "host", "systemctl is-active firsthand-host shop"), "the units")
    yield
    print(shell(kube, "host", "journalctl --no-pager --lines=40"))


def test_the_worker_reads_what_only_root_could_and_with_the_drop_in_acts(kube, host):
    status = status_of_worker(kube)
    assert (status["Uid"], status["NoNewPrivs"], status["Seccomp"]) == ("10001", "1", "2")
    # The journal can't tell the unit of a line whose process has already gone.
    fails = "sh -c 'echo fatal: no room >&2; sleep 1; exit 3'"
    shell(kube, "host", f"systemd-run --unit=stock {fails}; sleep 3")
    alert = ["--alert", "ServiceDown", "--host", "web-1", "--label", "unit=stock.service"]
    report = firsthand(kube, "operator", "diagnose", *alert)
    assert report["cause"] and "fatal: no room" in str(report["evidence"]), report

    before = shell(kube, "host", "systemctl show -P MainPID shop")
    allow = '[ops]\nunattended = ["restart_service"]\n'
    shell(kube, "host", "cat >/etc/firsthand/firsthand.toml", allow)
    install = "install -D -t /run/units/firsthand-host.service.d /shipped/ops.conf"
    shell(kube, "host", f"{install}; systemctl daemon-reload; systemctl restart firsthand-host")
    assert status_of_worker(kube)["Uid"] == "0"
    restart = ["restart_service", "--host", "web-1", "--param", "name=shop", "--key", "k"]
    report = firsthand(kube, "operator", "act", *restart)
    assert report["status"] == "SUCCEEDED", report["reason"]
    assert shell(kube, "host", "systemctl show -P MainPID shop") not in ("0", before)
