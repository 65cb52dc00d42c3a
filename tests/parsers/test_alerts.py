import json

import pytest

from firsthand import Alert, InputError, parse
from firsthand.diagnosis.settings import KindRule
from firsthand.hosts.machine import hostname, is_this_machine
from firsthand.integrations.linux.alert_words import guess
from firsthand.parsers.alerts import host_of
from support.linux import classify


def rows(payload):
    found = parse("alerts", json.dumps(payload)).rows
    return [(r["name"], r["status"], r["host"], r["kind"], r["starts_at"]) for r in found]


def test_each_alertmanager_alert_has_its_own_status():
    labels = {"alertname": "HighCPU", "instance": "web-1:9100"}
    alerts = [
        {
            "status": "firing",
            "labels": labels,
            "startsAt": "2026-03-02T04:00:00.123456789-05:00",
            "endsAt": "0001-01-01T00:00:00Z",
        },
        {"status": "resolved", "labels": labels | {"node": "web-2"}},
    ]
    assert rows({"version": "4", "status": "firing", "alerts": alerts}) == [
        ("HighCPU", "firing", "web-1", "cpu", "2026-03-02T09:00:00.123456Z"),
        ("HighCPU", "resolved", "web-2", "cpu", None),
    ]


def test_the_first_alertmanager_format():
    payload = {
        "version": "1",
        "status": "resolved",
        "alert": [{"summary": "Disk full", "labels": {"alertname": "A"}}],
    }
    assert rows(payload) == [("A", "resolved", None, "disk_space", None)]


def test_legacy_grafana_gives_one_alert_a_host():
    matches = [{"tags": {"host": host}} for host in ("a", "b", "a")]
    found = rows({"ruleName": "Memory", "state": "alerting", "evalMatches": matches})
    assert [(row[2], row[3]) for row in found] == [("a", "memory"), ("b", "memory")]


def test_a_plain_object():
    payload = {"name": "Queue deep", "host": "db-1", "labels": {"port": 5432, "x": None}}
    assert rows(payload) == [("Queue deep", "firing", "db-1", "other", None)]


@pytest.mark.parametrize(
    "payload",
    [
        {"Name": "A", "Host": "db-1"},
        {"name": "A", "server": "db-1"},
        {"name": "A", "node": "db-1"},
        {"name": "A", "tags": {"host": "db-1"}},
        {"name": "A", "labels": {"host": " ", "Hostname": "db-1"}},
        {"name": "A", "server": "sender", "labels": {"instance": "db-1:9100"}},
        {"host": "db-1", "alerts": [{"name": "A"}]},
        {"commonLabels": {"instance": "db-1:9100"}, "alerts": [{"name": "A"}]},
    ],
)
def test_a_host_is_found_where_people_write_it(payload):
    assert rows(payload) == [("A", "firing", "db-1", "other", None)]


def test_labels_may_stand_beside_the_name_and_a_reading_does_not_become_one():
    payload = {"name": "A", "kind": "Disk space", "mountpoint": "/data", "value": 97}
    [row] = parse("alerts", json.dumps(payload | {"state": "Resolved "})).rows
    assert (row["kind"], row["status"]) == ("disk_space", "resolved")
    assert row["labels"] == {"kind": "Disk space", "mountpoint": "/data"}


def test_the_reply_of_prometheus_s_own_api():
    alert = {"labels": {"alertname": "HighCPU"}, "state": "firing", "activeAt": "2026-03-02T09:00Z"}
    assert rows({"status": "success", "data": {"alerts": [alert]}}) == [
        ("HighCPU", "firing", None, "cpu", "2026-03-02T09:00:00Z")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{name: 1}", "not JSON"),
        ("[" * 100_000, "nested over 32 deep"),
        ('```json\n{"name": "a"}\n```', "line 1 column 1"),
        ("{\u201cname\u201d: 1}", "line 1 column 2"),
        ("{'name': 'a'}", "double quotes"),
        ('{"name": "a",\n}', "not JSON"),
        ('// mine\n{"name": "a"}', "line 1 column 1"),
        ("name: a", "line 1 column 1"),
        ('{"name": "a"}\n{"name": "b"}', "Extra data: line 2"),
        ('{"name": "a", "hots": "b"}', 'Write "host"'),
        ('{"name": "a", "lables": {"b": "c"}}', 'Write "labels"'),
        ("42", "must be a JSON object"),
        ('{"alerts": []}', "holds no alert"),
        ('{"host": "a"}', "has no name"),
        ('{"name": ["a"]}', "a name that is not text"),
        ('{"name": "a", "host": 3}', "not text"),
        ('{"name": "a", "labels": ["b"]}', "must be an object"),
        ('{"name": "a", "startsAt": "yesterday"}', "not a time"),
        (json.dumps([{"name": "a"}] * 1001), "over 1000 alerts"),
        (json.dumps({"name": "a" * 2**23}), "over 8 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_payload_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse("alerts", text)


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("web-1:9100", "web-1"),
        ("[::1]:9100", "::1"),
        ("::1", "::1"),
        ("https://a.example/x", "a.example"),
        ("", None),
    ],
)
def test_the_host_in_an_address(address, host):
    assert host_of(address) == host


def test_only_names_that_this_machine_bears_are_this_machine():
    assert all(map(is_this_machine, ["localhost", "127.0.0.1", "::1", hostname().upper()]))
    assert not any(
        map(
            is_this_machine,
            [f"{hostname()}.staging.example", f"{hostname()}2", "localhost.example"],
        )
    )
    assert is_this_machine("web-1.example", ["Web-1.example"])


KINDS = {
    "cpu": "CPUThrottlingHigh, high_cpu_usage, CPUUtilization, HighCPULoad, cpu, CPU使用率过高",
    "load": "NodeLoad15High, load_average_high, HighLoad, load",
    "memory": "HostOutOfMemory, MemAvailableLow, RAM usage, KubeNodeMemoryPressure, memory",
    "oom": "ContainerOOMKilled, OOMKill, oom_killer_invoked, oom",
    "disk_space": (
        "DiskFull, KubePersistentVolumeFillingUp, root_fs_usage, HostOutOfDiskSpace, disk_space"
    ),
    "inodes": "HostOutOfInodes, DiskInodeUsage, inodes",
    "disk_io": "DiskIOHigh, disk_write_latency, HighIOWait, HighDiskIO, disk_io",
    "network": "TCPRetransmits, ListenOverflows, CloseWaitHigh, PacketLoss, network",
    "fd": "TooManyOpenFiles, FDExhaustion, process_open_fds, fd",
    "service_down": (
        "NginxDown, InstanceDown, KubePodCrashLooping, BlackboxProbeFailed, service_down"
    ),
    "other": "CertificateExpiry, GpuMemoryHigh, CpuTemperatureHigh",
    None: "LoadBalancer5xx, ConfigReloadFailed, HighErrorRate, Watchdog, DownloadSlow, RoomBooked",
}


@pytest.mark.parametrize("kind", KINDS)
def test_names_classify_by_their_words(kind):
    names = KINDS[kind].split(", ")
    assert {name: (guess(Alert(name=name)) or [None])[0] for name in names} == dict.fromkeys(
        names, kind
    )


def test_the_name_outranks_the_description_and_a_users_rule_outranks_both():
    alert = Alert(name="HighCPU", labels={"team": "db"}, annotations={"summary": "disk is full"})
    assert classify(alert) == "cpu"
    assert classify(alert, [KindRule(kind="load", name="^High", labels={"team": "db"})]) == "load"
    assert classify(alert, [KindRule(kind="load", labels={"team": "web"})]) == "cpu"
