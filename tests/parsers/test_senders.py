"""The senders that are built in, and those that config maps."""

import json

import pytest

from firsthand import InputError, Settings
from firsthand.cli import inputs
from firsthand.cli.session import task_queue
from firsthand.integrations.linux.services import service_name
from firsthand.oncall.occurrences import series_of
from firsthand.parsers.alerts import read_alerts, read_delivery
from firsthand.parsing import parse_alerts

AT = "2026-02-01T08:00:00Z"


def read(payload, *fields, **settings):
    rows = parse_alerts(json.dumps(payload), Settings(**settings)).rows
    return [tuple(row[field] for field in fields) for row in rows]


def alarm(state="ALARM", namespace="AWS/EC2", metric="CPUUtilization", **dimensions):
    listed = [{"name": k, "value": v} for k, v in ({"InstanceId": "i-12"} | dimensions).items()]
    return {
        "AlarmName": "shop",
        "AlarmArn": "arn:shop",
        "NewStateValue": state,
        "StateChangeTime": "2026-02-01T08:00:00.000+0000",
        "Trigger": {"Namespace": namespace, "MetricName": metric, "Dimensions": listed},
    }


SNS = {"Type": "Notification", "TopicArn": "arn:topic", "Message": json.dumps(alarm())}
METRIC = {"namespace": "AWS/EC2", "name": "CPUUtilization", "dimensions": {"InstanceId": "i-12"}}
DETAIL = {
    "alarmName": "shop",
    "state": {"value": "ALARM", "timestamp": AT},
    "configuration": {"metrics": [{"metricStat": {"metric": METRIC}}]},
}


@pytest.mark.parametrize(
    "payload",
    [
        alarm(),
        SNS,
        {"Records": [{"EventSource": "aws:sns", "Sns": SNS}]},
        {"source": "aws.cloudwatch", "resources": ["arn:shop"], "detail": DETAIL},
        {"source": "aws.cloudwatch", "alarmArn": "arn:shop", "alarmData": DETAIL},
    ],
)
def test_a_cloudwatch_alarm_is_the_same_in_any_envelope(payload):
    assert read(payload, "name", "host", "status", "kind", "starts_at") == [
        ("shop", "i-12", "firing", "cpu", AT)
    ]
    assert series(payload) == series(alarm("OK"))


@pytest.mark.parametrize(
    ("payload", "status", "kind"),
    [
        (alarm("OK"), "resolved", "cpu"),
        (alarm("INSUFFICIENT_DATA"), "firing", "other"),
        (alarm(namespace="AWS/RDS"), "firing", "other"),
        (alarm(metric="NetworkOut"), "firing", "network"),
        (alarm(namespace="CWAgent", metric="disk_used_percent"), "firing", "disk_space"),
        (alarm(namespace="Own", metric="MemoryUsed") | {"AlarmName": "web"}, "firing", "memory"),
    ],
)
def test_an_alarm_is_routed_by_its_metric(payload, status, kind):
    assert read(payload, "status", "kind") == [(status, kind)]


def test_a_subscription_is_left_for_a_person_to_confirm():
    asked = {"Type": "SubscriptionConfirmation", "TopicArn": "t", "SubscribeURL": "https://a.test"}
    with pytest.raises(InputError, match=r"Confirm subscription.*https://a\.test"):
        read(asked)


@pytest.mark.parametrize(
    ("payload", "status"),
    [
        ({"trigger": "Low memory", "hostname": "db-1", "status": "PROBLEM"}, "firing"),
        ({"event_name": "Low memory", "host_name": "db-1", "event_value": "0"}, "resolved"),
        ({"trigger": {"name": "Low memory", "status": "OK"}, "host": {"name": "db-1"}}, "resolved"),
        ({"subject": "Resolved in 5m: Low memory", "host": "db-1"}, "resolved"),
        ({"trigger_name": "Low memory", "host": "{HOST.NAME}", "host_ip": "db-1"}, "firing"),
        ({"SERVICEDESC": "Low memory", "HOSTNAME": "db-1", "HOSTSTATE": "UP"}, "firing"),
        (
            {"service_desc": "Low memory", "host": "db-1", "notification_type": "RECOVERY"},
            "resolved",
        ),
        (
            {"target": "Low memory", "status": 2, "tags": {"monitorId": 4, "monitorHost": "db-1"}},
            "resolved",
        ),
    ],
)
def test_zabbix_nagios_and_their_kin(payload, status):
    assert read(payload, "name", "host", "status", "kind") == [
        ("Low memory", "db-1", status, "memory")
    ]


def test_status_words():
    over, firing = ["UP", "Recovery", "[OK]", "已恢复"], ["DOWN", "not ok", "UNKNOWN", "未恢复"]
    found = read([{"name": "A", "status": word} for word in over + firing], "status")
    assert found == [("resolved",)] * 4 + [("firing",)] * 4


def test_hertzbeat_names_the_machine_and_config_its_zone():
    labels = {"alertname": "A", "instance": "5512", "instancehost": "db-1"}
    payload = {"title": "Hertz", "alerts": [{"labels": labels, "startAt": "2026-02-01 16:00:00"}]}
    senders = [{"match": "title == 'Hertz'", "timezone": "Asia/Shanghai"}]
    assert read(payload, "host", "starts_at", senders=senders) == [("db-1", AT)]


def test_uptime_kuma():
    monitor = {"id": 3, "name": "Shop", "type": "http", "url": "https://shop.test/a"}
    payload = {"heartbeat": {"status": 1}, "monitor": monitor}
    assert read(payload, "name", "host", "status") == [("Shop", "shop.test", "resolved")]


def test_an_end_resolves_only_once_it_has_passed_and_with_no_status():
    alerts = [{"endsAt": AT}, {"endsAt": "2999-01-01T00:00Z"}, {"endsAt": AT, "status": "firing"}]
    found = read([{"labels": {"alertname": "A"}} | one for one in alerts], "status")
    assert found == [("resolved",), ("firing",), ("firing",)]


def test_a_whole_number_has_no_decimals_as_a_label():
    payload = {"name": "A", "port": 443.0, "labels": {"pid": 1e3, "share": 0.5}}
    assert read(payload, "labels") == [({"port": "443", "pid": "1000", "share": "0.5"},)]


def test_an_exporter_s_service_label_is_not_the_unit():
    labels = {"alertname": "UnitFailed", "service": "node-exporter", "name": "mail.service"}
    [alert] = read_alerts(json.dumps({"labels": labels}).encode())
    assert service_name(alert) == "mail.service"


CHINESE = {
    "cpu": "CPU负载过高 服务器处理器繁忙 主机CPU使用率超过80% 處理器使用率過高",
    "load": "系统负载过高 5分钟平均负载告警",
    "memory": "可用内存不足 交换分区使用率过高 swap使用率过高",
    "oom": "发生OOM 进程内存溢出",
    "disk_space": "数据盘即将写满 /var分区剩余空间不足 文件系统使用率过高",
    "inodes": "磁盘inode不足 索引节点耗尽",
    "disk_io": "硬盘IO过高 磁盘写入延迟过高 IO等待过高",
    "network": "TCP重传率过高 eth0网卡流量异常 带宽使用率过高",
    "fd": "打开文件数过多 文件句柄即将耗尽",
    "service_down": "进程不存在 服务无响应 端口不通 主机离线",
    "other": "SSL证书过期 CPU温度过高 Redis内存过高 数据库连接数过多 负载均衡异常 订单量下降",
}


@pytest.mark.parametrize("kind", CHINESE)
def test_chinese_names(kind):
    names = CHINESE[kind].split()
    found = read([{"name": name, "host": "a"} for name in names], "name", "kind")
    assert dict(found) == dict.fromkeys(names, kind)


def series(payload):
    [received] = read_delivery(json.dumps(payload).encode()).alerts
    return series_of(received)


@pytest.mark.parametrize(
    ("key", "one", "other"),
    [
        ("mount", "/a", "/b"),
        ("Volume", "a", "b"),
        ("subject", "queue a", "queue b"),
        ("instance", "db-1:5432", "db-1:5433"),
        ("tags", ["disk:a"], ["disk:b"]),
        ("port", 80.0, 81.0),
    ],
)
def test_a_subject_tells_alerts_apart(key, one, other):
    assert series({"name": "A", "host": "db-1", key: one}) != series(
        {"name": "A", "host": "db-1", key: other}
    )


def test_what_changes_between_repeats_is_no_subject():
    plain = {"name": "A", "host": "db-1"}
    changing = {"value": 97, "severity": "high", "time": AT, "event_id": "e71", "item": "is 9 %"}
    changing |= {"读数": "使用率97%", "gauge": "CPU:97%", "phase": "open"}
    assert series(plain | changing | {"subject": "PROBLEM on db-1"}) == series(plain)


MAPPING = """
[[senders]]
match = "source == 'dog'"
alerts = "events"
name = "check.title"
host = "machine"
status = "phase"
resolved = ["gone"]
starts_at = "opened"
timezone = "+01:00"
labels = { mountpoint = "check.mount", team = "_payload.team" }
"""
EVENT = {
    "check": {"title": "Disk full", "mount": "/var"},
    "machine": "db-1:22",
    "phase": "ok",
    "opened": "2026-02-01 09:00",
}


def test_config_maps_an_unknown_sender(tmp_path):
    config, file = tmp_path / "firsthand.toml", tmp_path / "alert.json"
    config.write_text(MAPPING)
    events = [EVENT, EVENT | {"phase": "Gone"}]
    file.write_text(json.dumps({"source": "dog", "team": "db", "events": events}))
    first, second = parse_alerts(file.read_bytes(), Settings.load(config)).rows
    assert (first["host"], first["kind"], first["starts_at"]) == ("db-1", "disk_space", AT)
    assert (first["status"], second["status"]) == ("firing", "resolved")
    request, _ = inputs.requests(file, None, [], None, None, None, config)
    assert request.alert.labels == first["labels"] == {"mountpoint": "/var", "team": "db"}
    with pytest.raises(InputError, match=r"\[\[senders\]\]"):
        parse_alerts(file.read_bytes())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("check.title", "check..title", "is not JMESPath"),
        ("check.title", "upper(check)", "no function upper"),
        ("'dog'", "dog", "single quotes"),
        ('name = "check.title"', "", "add `name`"),
        ("host =", "hots =", "the keys here are match"),
        ("+01:00", "Mars", "no time zone"),
        ("check.title", "check.name", "no name at .*check.name"),
        ("check.title", "check", "is not text"),
        ('"events"', '"items"', "nothing at .*items"),
    ],
)
def test_a_wrong_mapping_is_named(tmp_path, old, new, message):
    (config := tmp_path / "firsthand.toml").write_text(MAPPING.replace(old, new))
    with pytest.raises(InputError, match=message):
        parse_alerts(json.dumps({"source": "dog", "events": [EVENT]}), Settings.load(config))


def test_senders_change_the_queue_only_of_a_config_that_has_some():
    assert Settings(logs=("a",)).model_dump_json(exclude_defaults=True) == '{"logs":["a"]}'
    assert task_queue(Settings(senders=[{"match": "a", "name": "b"}])) != task_queue(Settings())
