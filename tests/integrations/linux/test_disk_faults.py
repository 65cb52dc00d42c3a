"""Real file systems that are full."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support.cli import ROOT, Cli, missing, ruled_out
from support.faults import MIB, SPIN, fill

DAY = 86400
HOLD = "f = open({path!r}, 'wb', 0); f.write(bytes({count})); os.unlink(f.name)"


def subject(report, *names):
    return (report["cause"]["kind"], *(report["cause"]["subject"].get(name) for name in names))


def test_the_file_that_fills_a_file_system_is_named(cli, lab):
    mount = lab.tmpfs(name="my data")
    fill(mount / "logs/app.log", 2)
    big = fill(mount / "export/a [b]\n$(c).bin", 29)
    report = cli.diagnose("DiskFull", mountpoint=mount, code=0)
    assert subject(report, "path", "mount") == ("large_file", str(big), str(mount))
    assert report["cause"]["confidence"] == "high"


@pytest.mark.alone
def test_with_no_label_the_fullest_file_system_is_taken(cli, lab):
    big = fill(lab.tmpfs() / os.fsdecode(b"caf\xe9"), 32)
    assert subject(cli.diagnose("DiskFull", code=0), "mount") == ("large_file", str(big.parent))


def test_a_core_dump_is_named_beside_larger_old_logs(cli, lab):
    mount = lab.tmpfs()
    fill(mount / "logs/old.log", 18, age=30 * DAY)
    core = fill(mount / "tmp/blob", 12, head=b"\x7fELF".ljust(16, b"\0") + b"\x04\x00")
    assert subject(cli.diagnose("DiskFull", mountpoint=mount, code=0), "path") == (
        "core_dump",
        str(core),
    )


@pytest.mark.alone
def test_a_growing_file_and_its_writer_are_named(cli, lab):
    mount = lab.tmpfs("size=64m")
    log = fill(mount / "app.log", 54)
    writer = lab.python(
        f"f = open({str(log)!r}, 'ab', 0)", "while True: f.write(bytes(30000)); time.sleep(.1)"
    )
    report = cli.diagnose("DiskFull", mountpoint=mount, code=0)
    assert subject(report, "path", "pid") == ("growing_file", str(log), writer.pid)


def test_a_directory_of_small_files_is_named(cli, lab):
    mount = lab.tmpfs()
    for number in range(60):
        fill(mount / f"spool/out/{number}", 0.5)
    report = cli.diagnose("DiskFull", mountpoint=mount, code=0)
    assert subject(report, "path") == ("large_directory", str(mount / "spool/out"))


def test_the_holder_of_a_deleted_file_is_named(cli, lab):
    mount = lab.tmpfs()
    fill(mount / "innocent.log", 6)
    holder = lab.python(HOLD.format(path=str(mount / "gone.log"), count=24 * MIB))
    report = cli.diagnose("DiskFull", mountpoint=mount, code=0)
    assert subject(report, "pid", "path") == (
        "deleted_open_file",
        holder.pid,
        str(mount / "gone.log"),
    )


def test_the_directory_that_exhausts_inodes_is_named(cli, lab):
    mount = lab.tmpfs("size=32m,nr_inodes=2000")
    fill(mount / "data/big", 10)
    sessions = mount / "app/sessions"
    sessions.mkdir(parents=True)
    with suppress(OSError):
        for number in range(2000):
            (sessions / str(number)).touch()
    report = cli.diagnose("HostOutOfInodes", mountpoint=mount, code=0)
    assert subject(report, "path") == ("many_files", str(sessions))
    assert "disk_space" in ruled_out(report)


def test_a_scan_stays_on_its_file_system_and_reports_what_it_could_not_reach(cli, lab):
    mount = lab.tmpfs()
    fill(mount / "inner/hidden", 30)
    lab.mount(mount / "inner", "size=64m")
    fill(mount / "inner/elsewhere", 40)
    report = cli.diagnose("DiskFull", mountpoint=mount, code=3)
    assert "30.0 MiB of the 30.0 MiB used could not be accounted for" in missing(report)["scan"]


def test_a_scan_that_runs_out_of_time_says_so(cli, lab):
    Path("firsthand.toml").write_text("scan_seconds = 0.000001")
    mount = fill(lab.tmpfs() / "a/big", 30).parents[1]
    assert "ran out" in missing(cli.diagnose("DiskFull", mountpoint=mount, code=3))["scan"]


def test_a_mount_that_is_not_here_is_not_swapped_for_another(cli, lab):
    fill(lab.tmpfs() / "big", 31)
    report = cli.diagnose("DiskFull", mountpoint="/no/such/mount", code=3)
    assert "no file system is mounted at /no/such/mount" in missing(report)["filesystems"]


@pytest.mark.alone
def test_a_process_that_keeps_a_disk_busy_is_named(cli, lab):
    if not os.major(lab.folder.stat().st_dev):
        pytest.skip("the temporary folder is on no block device")
    writer = lab.python(
        f"fd = os.open({str(lab.folder / 'out')!r}, os.O_WRONLY | os.O_CREAT)",
        "while True: os.pwrite(fd, bytes(2**23), 0); os.fsync(fd); time.sleep(.01)",
    )
    assert subject(cli.diagnose("DiskIOHigh", code=0), "pid") == ("io_hog", writer.pid)


@pytest.fixture
def nobody(address):
    if os.getuid():
        pytest.skip("becoming another user needs root")
    program = [sys.executable, str(ROOT / "tests/support/as_nobody.py")]
    places = {"FIRSTHAND_HOME": "/nonexistent", "TEMPORAL_CONFIG_FILE": "/nonexistent", "HOME": "/"}
    with Cli(program, TEMPORAL_ADDRESS=address, PATH=os.defpath, **places) as found:
        yield found


def test_without_root_what_cannot_be_seen_is_missing_and_not_ruled_out(nobody, lab):
    mount = lab.tmpfs()
    fill(mount / "innocent.log", 4)
    fill(mount / "private/data", 2).parent.chmod(0o700)
    lab.python(HOLD.format(path=str(mount / "gone.log"), count=24 * MIB))
    report = nobody.diagnose("DiskFull", mountpoint=mount, code=3)
    assert "deleted_open_file" not in ruled_out(report)
    assert "deleted open file can't be ruled out" in missing(report)["open_files"]
    assert "1 directories can't be read" in missing(report)["scan"]
    assert "26.0 MiB of the 30.0 MiB used could not be accounted for" in missing(report)["scan"]


@pytest.mark.alone
def test_without_root_a_hog_is_named_but_a_jvm_is_not_ruled_out(nobody, lab):
    hog = lab.python(then=SPIN)
    report = nobody.diagnose("HighCPU", code=0)
    assert report["cause"]["subject"]["pid"] == hog.pid
    assert "jvm" not in ruled_out(report) and "JVM is unknown" in missing(report)["processes"]


def test_without_root_no_limit_is_ruled_out_for_other_users(nobody):
    report = nobody.diagnose("FDsHigh")
    assert report["symptom"] != "FAIL" and "fd_limit" not in ruled_out(report)
