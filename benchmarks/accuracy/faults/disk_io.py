"""Disk I/O, on loop devices that live in memory."""

import time
from datetime import UTC, datetime
from pathlib import Path
from shlex import quote

from accuracy import fixtures, workloads
from accuracy.cases import Truth, caused_by
from accuracy.lab import MIB, SRV, Lab, Started
from accuracy.registry import fault


@fault("disk_io")
def heavy_reader_or_writer(lab: Lab) -> Truth:
    mount, reading = fixtures.disk(lab), lab.random.random() < 0.5
    lab.run(workloads.churn_disk, mount / "journal", 4)
    hog = lab.run(workloads.churn_disk, mount / "table", lab.random.randint(60, 150), reading)
    return caused_by("io_hog", pid=hog.pid)


@fault("disk_io", trap=True)
def busier_writer_on_another_disk(lab: Lab) -> Truth:
    hog = lab.run(workloads.churn_disk, fixtures.disk(lab) / "table", lab.random.randint(50, 70))
    lab.run(workloads.churn_disk, fixtures.disk(lab) / "table", lab.random.randint(120, 300))
    return caused_by("io_hog", pid=hog.pid)


def _batch(lab: Lab) -> Started:
    lab.run(workloads.serve, port := lab.port(), "drain")
    return lab.run(workloads.batch, lab.volume(32, ext4=True) / "part", port)


@fault("cpu", trap=True)
def batch_job_seen_as_cpu(lab: Lab) -> Truth:
    return caused_by("cpu_hog", pid=_batch(lab).pid)


@fault("disk_io", trap=True)
def batch_job_seen_as_io(lab: Lab) -> Truth:
    return caused_by("io_hog", pid=_batch(lab).pid)


@fault("network", trap=True, alone=True)
def batch_job_seen_as_traffic(lab: Lab) -> Truth:
    lab.alert = "HostUnusualNetworkThroughputOut"
    return caused_by("traffic_hog", pid=_batch(lab).pid)


def _backup(lab: Lab, due: float) -> Started:
    """Planned for `due`, in a crontab or in the config."""
    target = quote(str(fixtures.disk(lab, 96) / "backup.tar"))
    for number in range(lab.random.randint(6, 10)):
        fixtures.file(SRV / f"tables/{number}.db", 4 * MIB)
    loop = f"while :; do tar -cf {target} -C {SRV} tables; sync {target}; sleep 0.2; done"
    script = lab.script(f"backup-{lab.name()}", loop)
    schedule = datetime.fromtimestamp(due, UTC).strftime("%-M %-H * * *")
    if lab.random.random() < 0.5 and Path("/etc/cron.d").is_dir():
        Path("/etc/cron.d/backup").write_text(f"{schedule} root {script} >/dev/null 2>&1\n")
    else:
        job = f'name = "backup"\ncommand = "{script.name}"\nschedule = "{schedule}"\nminutes = 45'
        lab.config.append(f"[[planned]]\n{job}")
    return lab.start(script)


@fault("disk_io", trap=True)
def planned_backup(lab: Lab) -> Truth:
    truth = caused_by("planned_job", pid=_backup(lab, time.time()).pid)
    return truth.model_copy(update={"no_fix": True})


@fault("disk_io", trap=True)
def backup_outside_its_window(lab: Lab) -> Truth:
    return caused_by("io_hog", pid=_backup(lab, time.time() - lab.random.uniform(3, 20) * 3600).pid)
