"""Telling the culprit from its neighbours, where the lab's recordings don't reach."""

from datetime import timedelta

import pytest

from firsthand import Alert, Verdict
from firsthand.core.times import from_seconds
from firsthand.hosts.host import Host
from firsthand.integrations.linux import scope
from firsthand.integrations.linux.collectors import log_growth
from firsthand.integrations.linux.facts import (
    Descriptors,
    Directory,
    File,
    Filesystem,
    Filesystems,
    Flow,
    Flows,
    OpenFiles,
    Scan,
    SocketGroup,
    Sockets,
)
from firsthand.integrations.linux.log_digest import digest_log
from firsthand.parsers import procfs
from firsthand.parsers.sockets import connections
from support.scenes import NOW, WINDOW, P, T, findings, processes, reduced

MIB = 2**20


def culprits(found, field="pid"):
    return [getattr(h.subject, field) for h in found.hypotheses if h.verified]


@pytest.mark.parametrize(
    ("labels", "named"),
    [
        ({"unit": "api.service"}, True),
        ({"service": "api"}, True),
        ({"service": "ap"}, False),
        ({"id": "/system.slice/api.service"}, True),
        ({"id": "/"}, False),
        ({"container": "0123456789ab"}, True),
    ],
)
def test_a_label_names_a_cgroup_by_whole_words(labels, named):
    path = f"/system.slice/api.service/docker-0123456789ab{'c' * 52}.scope"
    assert scope.is_named(Alert(name="x", labels=labels), path) == named


def test_a_compiler_that_is_followed_by_another_is_put_down_to_its_build():
    build = [P(10, "make"), P(11, "gcc", ppid=10), P(12, "cc1", cpu=1.5, ppid=11)]
    later = [P(10, "make"), P(13, "gcc", ppid=10), P(14, "cc1", cpu=1.5, ppid=13)]
    cause = findings("cpu", processes(*build), processes(*later, name="resample")).cause
    assert (cause.kind, cause.subject.pid, cause.confidence) == (
        "short_lived_processes",
        10,
        "high",
    )


def test_namesakes_of_different_services_are_no_group():
    services = [P(20 + n, "sh") for n in range(9)]
    workers = [P(40 + n, "python", cpu=0.2, ppid=20 + n) for n in range(9)]
    assert findings("cpu", processes(*services, *workers)).cause is None


def test_a_free_hog_does_not_explain_an_alert_about_throttling():
    found = findings("cpu", processes(P(9, "api", cpu=1.8)), name="CPUThrottlingHigh")
    assert found.hypotheses == () and found.context


def growing(mapped_later):
    first = P(8, "db", rss=[n * 8 * MIB for n in (10, 11, 12, 13)])
    later = P(8, "db", rss=[n * 8 * MIB for n in (14, 15, 16)], more={"file_bytes": mapped_later})
    return findings("memory", processes(first), processes(later, name="resample"))


def test_reading_a_mapped_file_is_no_leak():
    assert growing(0).cause.kind == "memory_leak"
    assert growing(24 * MIB).cause is None


def test_one_allocation_is_no_leak_and_gets_a_later_look():
    step = P(8, "app", rss=[n * 8 * MIB for n in (10, 10, 13, 13)])
    found = findings("memory", processes(step))
    assert (found.symptom, found.cause) == (Verdict.UNKNOWN, None)


@pytest.mark.parametrize(("other", "named"), [(0, [9]), (MIB // 2, [])])
def test_the_only_writer_is_named_for_its_journals_traffic_too(other, named):
    def files(i):
        return {"/proc/diskstats": f"8 0 sda 0 0 0 0 {900 * i} 0 {8192 * i} {i} 0 {990 * i} 0\n"}

    scene = processes(P(9, "db", io=MIB), P(10, "log", io=other), files=files)
    assert culprits(findings("disk_io", scene)) == named


def full_disk(*files, growth=0):
    """Of 100 MiB. Each file is its MiB, how long ago it was written, and how fast it grows."""
    seen = [
        File(path=f"/d/{n}/f", device=1, inode=n, bytes=size * MIB, modified=T - ago, growth=rate)
        for n, (size, ago, rate) in enumerate(files)
    ]
    total, recent = (sum(f.bytes for f in seen if T - f.modified < s) for s in (1e9, 1800))
    root = Directory(path="/d", bytes=total, inodes=9, recent_bytes=recent, recent_inodes=1)
    place = {"mount": "/d", "source": "d", "type": "ext4", "device": 1, "inodes": 99}
    looks = [
        Filesystems(mounted=[Filesystem(**place, used_bytes=n, available_bytes=0, inodes_used=9)])
        for n in (100 * MIB - 2 * growth, 100 * MIB)
    ]
    scan = Scan(root=root, files=seen, directories=[root.model_copy(update={"recent_bytes": 0})])
    found = findings("disk_space", reduced("filesystems", *looks), reduced("scan", scan))
    return culprits(found, "path")


def test_a_runaway_file_outranks_a_larger_one_and_a_trickle_does_not():
    assert full_disk((60, 9, 0), (40, 0, MIB), growth=MIB) == ["/d/1/f"]
    assert full_disk((65, 9, 0), (35, 0, 999), growth=999) == ["/d/0/f"]


def test_two_new_files_of_a_size_are_both_named_and_three_are_not():
    assert full_disk((46, 9, 0), (44, 9, 0), (10, 1e6, 0)) == ["/d/0/f", "/d/1/f"]
    assert "/d/2/f" not in full_disk((34, 9, 0), (33, 9, 0), (33, 9, 0))


@pytest.mark.parametrize(
    ("form", "hours", "last_written", "share"),
    [
        ("%Y-%m-%dT%H:%M:%SZ", 0, T, 0.25),
        ("%Y-%m-%d %H:%M:%S", 5.75, T, 0.25),
        ("%b %d %H:%M:%S", -8, T, 0.25),
        ("%Y-%m-%dT%H:%M:%SZ", 0, T + 40 * 3600, None),  # an export of old records
        ("no stamp", 0, T, None),
    ],
)
def test_a_logs_own_stamps_say_how_much_of_it_is_new(tmp_path, form, hours, last_written, share):
    times = (NOW + timedelta(hours=hours, seconds=-ago) for ago in range(7200, -1, -1))
    (log := tmp_path / "log").write_text("".join(f"{t:{form}} {'x' * 300}\n" for t in times))
    length = log.stat().st_size
    file = File(path=str(log), device=0, inode=0, bytes=length, modified=last_written)
    new = log_growth.written_since(Host(), file, T - 1800)
    assert (new and new / length) == (share and pytest.approx(share, abs=0.011))


@pytest.mark.parametrize(("hours", "quiet"), [(5.75, 0), (-3.5, 0), (8, 200)])
def test_a_log_in_another_zone_is_read_in_that_zone(hours, quiet):
    stamp = from_seconds(T - quiet + hours * 3600)
    digest = digest_log("l", f"{stamp:%Y-%m-%d %H:%M:%S} ERROR no\n".encode(), WINDOW, NOW, 0, T)
    assert [line.time for line in digest.errors] == [T - quiet]


@pytest.mark.parametrize(("later", "named"), [((540, 560), [9]), ((515, 530), [])])
def test_descriptors_far_from_the_limit_leak_only_if_they_keep_rising(later, named):
    def look(name, earlier, count):
        held = {"pid": 9, "limit": 65536, "commonest": "sockets", "commonest_count": count}
        users = [Descriptors(earlier=earlier, count=count, **held)]
        return reduced(name, OpenFiles(files=[], users=users))

    found = findings("fd", look("open_files", 500, 520), look("open_files.later", *later))
    assert culprits(found) == named


def network(name, *flows, **sockets):
    def files(i):
        return {
            "/proc/net/snmp": "Tcp: OutSegs RetransSegs\nTcp: 0 0\n",
            "/proc/net/dev": f"eth0: {200 * MIB * i * bool(flows)}" + " 0" * 15,
        }

    look = Sockets(**{"states": {}, "listeners": [], "close_wait": []} | sockets)
    seen = [reduced("network", look, look, files=files)]
    return findings("network", *seen, reduced("ss.flows", *[Flows(flows=flows)] * 2), name=name)


def test_traffic_on_a_link_is_not_put_down_to_a_transfer_on_loopback():
    rest = {"port": 443, "peer": "192.0.2.1", "inbound": False, "received": 0, "retransmitted": 0}
    flows = [Flow(pid=p, local=p == 7, sent=n * MIB, **rest) for p, n in ((7, 900), (9, 190))]
    assert culprits(network("NetworkThroughputHigh", *flows)) == [9]
    assert network("TCPErrors", *flows).symptom is Verdict.FAIL


def test_another_network_fault_than_the_one_asked_about_is_context():
    pile = {
        "states": {"CLOSE_WAIT": 99},
        "close_wait": [SocketGroup(pid=9, count=99, port=1, inbound=True)],
    }
    assert culprits(network("TCPConnectionsHigh", **pile)) == [9]
    found = network("UDPReceiveErrors", **pile)
    assert (found.symptom, found.cause) == (Verdict.FAIL, None)
    assert any("CLOSE_WAIT" in e.content for e in found.evidence if e.id in found.context)


@pytest.mark.parametrize(
    ("name", "closed", "kinds"),
    [
        ("TCPConnectionsHigh", 400, ["many_connections"]),
        ("TCPConnectionsHigh", 4000, ["connection_churn", "many_connections"]),
        ("TCPTimeWaitHigh", 400, ["connection_churn"]),
    ],
)
def test_closed_sockets_are_blamed_if_asked_about_or_if_they_are_most(name, closed, kinds):
    found = network(
        name,
        states={"ESTABLISHED": 500, "TIME_WAIT": closed},
        established=[SocketGroup(pid=9, count=500, port=1, inbound=False)],
        time_wait=[SocketGroup(pid=None, count=closed, port=2, inbound=False)],
    )
    assert sorted(h.kind for h in found.hypotheses if h.verified) == kinds


def test_traffic_whose_owner_is_hidden_says_how_to_find_it():
    rest = {"port": 443, "peer": "192.0.2.1", "inbound": False, "received": 0, "retransmitted": 0}
    found = network("NetworkThroughputHigh", Flow(pid=None, local=False, sent=190 * MIB, **rest))
    assert found.cause is None and found.alternatives[0].next_step.startswith("As root, `ss")


def test_ss_is_read_with_or_without_owners_and_a_name_cannot_pose_as_a_pid():
    text = (
        "State Recv-Q Send-Q Local Address:Port Peer Address:Port Process\n"
        "LISTEN 0 128 [::]:80 [::]:*\n\t cubic cwnd:10\n"
        'ESTAB 0 0 [::1]:80 [::1]:5000 users:((",pid=1,fd=1))",pid=8,fd=3),("a",pid=7,fd=3))\n'
        "\t cubic bytes_sent:12 bytes_acked:10 bytes_received:20 retrans:1/3\n"
    )
    assert [tuple(c)[2:] for c in connections(text)] == [
        (True, None, 0, 0, 0),
        (False, 7, 10, 20, 3),
    ]


def test_deleted_maps_are_named_as_map_files_names_them():
    text = "00400000-00500000 r--s 00000000 fe:01 77     /a b/c (deleted)\n"
    text += "00600000-00700000 r--s 00000000 fe:01 78     /a/kept\n"
    assert procfs.deleted_maps(text) == {(254, 1, 77): ("400000-500000", "/a b/c")}
    assert procfs.segments("key shmid\n0 5\n0 ") == [{"key": 0, "shmid": 5}]
