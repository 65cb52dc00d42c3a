"""Units with escapes in their names, and long messages, on a real systemd and journald."""

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from firsthand import RestartService
from support import managers
from support.cli import wait_for
from support.office import DONE, REFUSED, ending

JOURNALD = Path("/lib/systemd/systemd-journald")


def test_a_failed_unit_with_an_escape_is_diagnosed_beside_its_exporters_label(cli, lab):
    name = r"invoice\x2dsync"
    control = managers.systemd(lab, **{name: "/bin/sleep 60"})["systemctl"]
    subprocess.run([*control, "kill", "--signal=KILL", name], check=True)
    wait_for(lambda: subprocess.run([*control, "-q", "is-failed", name]).returncode == 0)
    real = [shutil.which(word) if word == "systemctl" else word for word in control]
    cli.environment["PATH"] = lab.tool("systemctl", f'exec {shlex.join(real)} "$@"')
    labels = {"service": "node-exporter", "name": f"{name}.service"}
    report = cli.diagnose("SystemdUnitFailed", code=0, **labels)
    assert report["proposal"]["params"] == {"name": f"{name}.service", "manager": "systemd"}
    assert f"journalctl -u '{name}.service'" in report["needs"]


async def test_a_unit_with_an_escape_is_restarted_and_protected_by_each_of_its_names(office, lab):
    services = dict.fromkeys((r"my\x2dweb", r"my\x2ddb"), "/bin/sleep 60")
    ops = await asyncio.to_thread(managers.systemd, lab, **services)
    await office.open(ops=ops | {"protected": ["my-db"], "unattended": ["restart_service"]})
    report = await office.run(RestartService(name=r"my\x2dweb"), office.queue)
    assert ending(report) == DONE and r"my\x2dweb.service" in report.observed.facts["names"]
    report = await office.run(RestartService(name=r"my\x2ddb"), f"{office.queue}-db")
    assert ending(report) == REFUSED and "is protected" in report.reason


def test_a_long_message_in_the_journal_is_read(lab):
    if os.geteuid() or not JOURNALD.exists() or subprocess.call(["unshare", "-m", "true"]):
        pytest.skip("a journald of the test's own needs root and the program")
    collect = """
from datetime import UTC, datetime, timedelta
from firsthand import Alert, Settings
from firsthand.extend import Host, Request
from firsthand.integrations.linux.collectors.log_digests import collect
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.report import Focus
window = Window(start=datetime.now(UTC) - timedelta(minutes=5))
print(collect(Host(), Request(Alert(name="A"), window, Focus(), Settings())).frames)
"""
    # With a /run, a /var/log and a /dev/kmsg of its own, it touches none of the machine's.
    script = f"""
        mount -t tmpfs none /run; mount -t tmpfs none /var/log; mount --bind /dev/null /dev/kmsg
        mount -t tmpfs none /etc/systemd
        printf '[Journal]\\nReadKMsg=no\\nAudit=\\n' > /etc/systemd/journald.conf
        echo {"1" * 32} > /run/id; mount --bind /run/id /etc/machine-id
        {JOURNALD} & trap 'kill $!' EXIT
        until [ -S /run/systemd/journal/stdout ]; do sleep .05; done
        echo "Fatal: no such table {"x" * 5000}" | systemd-cat -p err
        until journalctl -q -a | grep -q Fatal; do sleep .05; done
        "$@"
    """
    command = ["unshare", "-mn", "sh", "-ec", script, "-", sys.executable, "-c", collect]
    assert "Fatal: no such table xxx" in lab.run(*command).stdout.read()
