"""An alert that isn't about the host gets no cause, fix or all-clear from a look at the host."""

import json
import re
from functools import cache
from urllib.parse import urlencode

import pytest

from accuracy.names import ALERTS
from firsthand import Alert, Settings, Verdict, parse
from firsthand.diagnosis import recording
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.case import Case, Thresholds
from firsthand.diagnosis.planning import PlanInput, make_plan
from firsthand.integrations.linux.alert_words import guess
from firsthand.integrations.linux.facts import Listener, MatchingProcesses, Sockets
from firsthand.integrations.linux.services import service_name
from firsthand.parsers.alerts import read_alerts
from firsthand.parsers.promql import read_expression
from support.cli import ROOT
from support.linux import classify
from support.scenes import (
    NOW,
    P,
    assess_as_routed,
    concluded,
    findings,
    hog_scene,
    printed,
    processes,
    reduced,
)

LEAK = processes(P(8, "bystander", rss=[n * 2**23 for n in (10, 11, 12, 13)]))
CALM = processes(P(8, "bystander"))
HOSTS_OWN = (
    "Host and hardware", "Docker containers", "Netdata", "Process Exporter", "Systemd", "Blackbox",
)  # fmt: skip


def unit(state="active", name="nginx.service"):
    return printed("systemd", f"Id={name}\nLoadState=loaded\nActiveState={state}\n")


@cache
def real_fault(kind):
    """A recording from the lab in which an alert of that kind has a cause."""
    for folder in sorted(ROOT.glob("tests/recorded/*/recording")):
        known = recording.load_manifest(folder)
        captures = {n: recording.load_capture(folder, n) for n in recording.collectors(folder)}
        case = Case(known.alert, kind, known.window, Thresholds(), captures)
        if known.kind == kind and assess(case).findings.cause:
            return known, captures
    raise LookupError(kind)


def is_answered(name, labels=None, **more):
    """Whether it gets a verdict from a fault of its kind on the host."""
    kind = classify(Alert(name=name, labels=labels or {}, **more))
    if kind in (None, "other"):
        return False
    known, captures = real_fault(kind)
    alert = Alert(name=name, labels=known.alert.labels | (labels or {}), **more)
    found = assess_as_routed(Case(alert, kind, known.window, Thresholds(), captures)).findings
    return bool(found.hypotheses or found.ruled_out or found.symptom is not Verdict.UNKNOWN)


def routed(name, expression=None, **labels):
    """As the row of `firsthand parse alerts` for a webhook."""
    link = f"http://prometheus:9090/graph?{urlencode({'g0.expr': expression, 'g0.tab': 1})}"
    alert = {"labels": {"alertname": name} | labels} | (
        {"generatorURL": link} if expression else {}
    )
    [row] = parse("alerts", json.dumps({"alerts": [alert]})).rows
    return row


@pytest.mark.parametrize("scene", [LEAK, CALM], ids=["bystander", "calm"])
def test_a_recording_of_redis_at_its_own_limit_is_not_answered_with_the_hosts_memory(scene):
    found, ending, proposal = concluded("memory", scene, name="RedisOutOfConfiguredMaxmemory")
    assert (ending.status, found.symptom, proposal) == ("UNKNOWN", Verdict.UNKNOWN, None)
    assert (found.hypotheses, found.ruled_out) == ((), ())
    assert "No configured Redis" in ending.reason and "[redis.NAME]" in ending.needs
    assert any("of memory is in use" in e.content for e in found.evidence if e.id in found.context)


@pytest.mark.parametrize(
    "alert",
    [
        {"name": "HighMemoryUsage"},
        {"name": "Memory is low on web-1.example", "host": "web-1.example"},
        {"name": "CacheMemoryHigh", "labels": {"kind": "memory"}},
        {"name": "ShopMemoryHigh", "labels": {"job": "node-exporter"}},
        {"name": "Zeta memory", "labels": {"__name__": "node_memory_MemFree_bytes"}},
    ],
    ids=str,
)
def test_an_alert_about_the_host_keeps_its_cause_its_fix_and_its_all_clear(alert):
    assert concluded("memory", LEAK, **alert)[2].params["pid"] == 8
    assert concluded("memory", CALM, **alert)[0].symptom is Verdict.FAIL


@pytest.mark.parametrize(
    "name",
    [
        *["HighCPU", "DiskFull", "highcpuload", "api-cpu-high", "ProdWebServerHighLoad", "fd"],
        *["DataDiskFull", "Load average is too high (per CPU load over 1.5 for 5m)", "OOMKill"],
        *["/var/lib/mysql: Disk space is critically low (used > 90%)", "10min_cpu_usage"],
        *["Linux: Interface eth0: High error rate", "ram_in_use", "InstanceDown", "CPU使用率过高"],
        *["磁盘空间不足", "Swap Usage", "sda: Disk read/write request responses are too high"],
        "EC2HighCPU",
    ],
)
def test_names_that_people_give_to_a_hosts_alerts(name):
    assert is_answered(name)


@pytest.mark.parametrize(
    "alert",
    [
        *({"name": name} for name in ("OrderVolumeLow", "PostgresqlDeadLocks", "LowTrafficVolume")),
        *({"name": name} for name in ("KubePodCrashLooping", "K8sNodeMemory", "S3StorageFull")),
        *({"name": name} for name in ("MemcachedMemoryHigh", "DataNodeDiskFull", "HeapUsageHigh")),
        *({"name": name} for name in ("MinioDiskFull", "Node.js memory", "缓存内存使用率过高")),
        {"name": "RedisMemoryHigh", "host": "redis"},
        {"name": "HighMemoryUsage", "labels": {"job": "redis_exporter"}},
        {"name": "HighMemoryUsage", "labels": {"__name__": "jvm_memory_used_bytes", "job": "node"}},
        {"name": "HighErrorRate", "annotations": {"summary": "Checkout is unavailable"}},
    ],
    ids=str,
)
def test_alerts_about_something_else(alert):
    assert is_answered(**alert) is False


def test_the_names_in_the_fault_lab_and_the_compose_stack_are_a_hosts():
    lines = "".join(path.read_text() for path in ROOT.glob("benchmarks/accuracy/faults/*.py"))
    names = re.findall(r'"(\w+)"', "".join(re.findall(r"lab\.alert\b.*", lines)))
    names += re.findall(r"alert: (\w+)", (ROOT / "docker/prometheus/rules.yml").read_text())
    names += [name for kind in ALERTS.keys() - {"other"} for name in ALERTS[kind]]
    assert len(names) > 50 and [name for name in names if not is_answered(name)] == []


@pytest.fixture
def rules(corpus):
    lines = (corpus.parent / "alert-rules/rules.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("with_expression", [True, False])
def test_no_public_rule_about_another_system_is_routed_to_a_host(rules, with_expression):
    exporter = {"instance": "10.0.0.7:9100", "job": "metrics", "service": "exporter", "pod": "a-1"}
    wrong = [
        rule["alert"]
        for rule in rules
        if rule["about"] not in HOSTS_OWN
        and routed(rule["alert"], with_expression and rule["expr"], **exporter)["kind"] != "other"
    ]
    assert wrong == []


def test_the_public_rules_of_hosts_keep_the_kinds_that_their_words_give(rules):
    changed = {}
    for rule in (rule for rule in rules if rule["about"] in HOSTS_OWN):
        alert = Alert(name=rule["alert"], annotations={"summary": rule["summary"]})
        by_words = (guess(alert) or ["other"])[0]
        if (kind := routed(rule["alert"], rule["expr"])["kind"]) != by_words:
            changed[rule["alert"]] = kind
    # It divides inodes by inodes.
    assert changed == {"ContainerVolumeUsage": "inodes"}


MEMORY = "node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes < 0.1"


@pytest.mark.parametrize(
    ("name", "expression", "kind"),
    [
        ("CheckoutSlow", MEMORY, "memory"),
        ("RedisHostCPU", MEMORY, "memory"),
        ("A", f"({MEMORY}) * on (instance) group_left (team) cmdb_owner_info", "memory"),
        ("A", f"{MEMORY} unless on (instance) maintenance_window == 1", "memory"),
        ("A", "instance:node_cpu_utilisation:rate5m > 0.9", "cpu"),
        ("A", 'avg(rate(node_cpu_seconds_total{mode="iowait"}[5m])) > 0.1', "disk_io"),
        ("A", '{__name__="node_load5"} > 8', "load"),
        ("NodeFilesystemAlmostOutOfFiles", "node_filesystem_files_free < 10", "inodes"),
        ("A", "disk_used_percent > 90", "disk_space"),
        ("A", "100 - cpu_usage_idle > 90", "cpu"),
        ("A", 'system_memory_utilization_ratio{state="used"} > 0.9', "memory"),
        ("HostCpuTooWarm", "node_hwmon_temp_celsius > 80", "other"),
        ("TooManyOpenFiles", "process_open_fds / process_max_fds > 0.8", "fd"),
        ("InstanceDown", "up == 0", "service_down"),
        ("HighMemoryUsage", 'sum(rate({app="x"} |= "error" [5m])) > 1 (', "memory"),
    ],
)
def test_a_hosts_alert_has_the_kind_that_its_expression_measures(name, expression, kind):
    row = routed(name, expression, instance="web-1:9100")
    assert (row["kind"], row["target"]) == (kind, {"type": "host", "id": "web-1"})


@pytest.mark.parametrize(
    ("name", "expression", "system"),
    [
        ("OrderVolumeLow", "rate(orders_total[5m]) < 1", "orders"),
        ("HighMemoryUsage", "jvm_memory_used_bytes / jvm_memory_max_bytes > 0.9", "jvm"),
        ("HostHighCpu", "job:kafka_cpu_seconds:rate5m > 1", "kafka"),
        (
            "HighCPU",
            "sum by (namespace, pod) (container_cpu_usage_seconds_total) > 1",
            "kubernetes",
        ),
        ("NetworkSlow", "probe_icmp_duration_seconds > 1", "http"),
    ],
)
def test_an_alert_that_nothing_claims_names_the_integration_that_would(name, expression, system):
    assert routed(name, expression, instance="db-1:9100")["target"] is None
    alert = Alert(name=name, host="localhost", expression=expression)
    plan = make_plan(PlanInput(key="k", alert=alert, at=NOW), Settings())
    assert (plan.kind, plan.target, plan.base, plan.extended) == ("other", None, (), ())
    assert f"An integration for {system} would" in plan.caveat.needs


@pytest.mark.parametrize(
    ("name", "expression", "system"),
    [
        ("PostgresqlDeadLocks", "increase(pg_stat_database_deadlocks[1m]) > 5", "postgres"),
        ("HighMemoryUsage", "redis_memory_used_bytes / node_memory_MemTotal_bytes > 0.9", "redis"),
        ("ServiceDown", "mysql_slave_status_slave_io_running == 0", "mysql"),
        ("RedisOutOfMemory", None, "redis"),
    ],
)
def test_an_alert_about_a_server_that_is_not_configured_names_its_table(name, expression, system):
    assert routed(name, expression, instance="db-1:9100")["target"] == {"type": system, "id": None}
    alert = Alert(name=name, host="localhost", expression=expression)
    plan = make_plan(PlanInput(key="k", alert=alert, at=NOW), Settings())
    assert (plan.kind, plan.base, plan.extended) == ("other", (), ())
    assert f"[{system}.NAME]" in plan.caveat.needs


def test_an_exporters_address_is_not_the_host_of_a_pod():
    expression = "increase(kube_pod_container_status_restarts_total[1m]) > 3"
    labels = {"instance": "10.42.0.9:8080", "job": "kube-state-metrics", "pod": "cart-0"}
    unnamed = {"type": "kubernetes", "id": None}  # it has no namespace
    for given in (expression, None):
        row = routed("KubePodCrashLooping", given, **labels)
        assert (row["host"], row["kind"], row["target"]) == (None, "other", unnamed)
    assert routed("KubePodCrashLooping", expression, **labels, node="n1")["host"] == "n1"


def test_a_host_that_the_alert_does_not_name_has_no_id():
    assert routed("HighCPU")["target"] == {"type": "host", "id": None}


@pytest.mark.parametrize(
    "link",
    [
        "http://p/graph?g0.expr=node_load1+%3E+8&g0.tab=1",
        "/graph?g0.tab=1&g0.expr=node_load1%20%3E%208",
        "http://vm/vmui/#/?g0.expr=node_load1+%3E+8",
    ],
)
def test_the_expression_is_read_from_each_senders_link(link):
    [alert] = read_alerts(json.dumps({"name": "A", "generatorURL": link}).encode())
    assert alert.expression == "node_load1 > 8"


@pytest.mark.parametrize(
    "text",
    ["(" * 4000 + "up" + ")" * 4000, "-" * 9000 + "up", "up" + " or up" * 1600, "x" * 10**6],
    ids=lambda text: text[:8],
)
def test_an_expression_past_the_limits_is_not_known(text):
    assert read_expression(Alert(name="A", expression=text).expression) is None


@pytest.mark.parametrize(
    "alert",
    [
        {"name": "ProbeFailed"},
        {"name": "InstanceDown", "expression": "up == 0"},
        {"name": "EndpointDown", "expression": "probe_success == 0"},
    ],
    ids=str,
)
def test_a_running_service_does_not_clear_an_alert_that_it_does_not_answer(alert):
    def asked(state):
        return concluded("service_down", unit(state), labels={"unit": "nginx.service"}, **alert)[0]

    assert asked("failed").cause and asked("active").symptom is Verdict.UNKNOWN


def test_an_extension_that_knows_the_alert_still_names_its_cause():
    def at_limit(case):
        fact = case.cite("processes", "Redis is at maxmemory.")
        case.symptom(True, fact)
        case.propose("maxmemory", fact.content, [fact], explains=True, next_step="Raise it.")

    found, _, _ = concluded("memory", LEAK, extra=[at_limit], name="RedisMemoryHigh")
    assert [h.kind for h in found.hypotheses] == [found.cause.kind] == ["maxmemory"]


def test_a_models_guess_never_clears_an_alert_and_blames_only_for_a_hosts():
    def guessed(name, *scene):
        return concluded("cpu", *scene, name=name, by_model=True)

    assert guessed("KafkaConsumerLag", *hog_scene())[0].hypotheses == ()
    assert guessed("ServerSluggish", *hog_scene())[0].cause.confidence == "medium"
    for name in ("KafkaConsumerLag", "ServerSluggish"):
        found, ending, _ = guessed(name, CALM)
        assert found.symptom is Verdict.UNKNOWN and "the model's guess" in ending.reason


def test_a_service_named_by_name_and_label_may_be_found_down_but_is_never_cleared():
    def asked(name, state):
        return concluded("service_down", unit(state), name=name, labels={"service": "nginx"})

    assert asked("NginxDown", "failed")[2].params["name"] == "nginx.service"
    found, ending, _ = asked("NginxDown", "active")
    assert found.symptom is Verdict.UNKNOWN and "doesn't answer" in ending.reason
    assert asked("NginxBackendDown", "failed")[0].cause is None
    assert asked("ServiceDown", "active")[0].symptom is Verdict.FAIL


@pytest.mark.parametrize("name", ["RedisDown", "ServiceDown"])
def test_a_lead_is_never_the_next_step(name):
    look = Sockets(states={}, listeners=[Listener(port=6379, queue=0, pid=9)], close_wait=[])
    scene = reduced("service", MatchingProcesses(pids=[])), reduced("network", look, look)
    labels = {"service": "redis", "port": "6379"}
    found, ending, proposal = concluded("service_down", *scene, name=name, labels=labels)
    assert (found.cause, proposal, found.alternatives[0].confidence) == (None, None, "low")
    assert ending.needs not in [lead.next_step for lead in found.alternatives]
    assert "Stop" not in ending.needs + found.alternatives[0].next_step


RULES_OWN = {"kind": "cpu", "rulename": "High CPU", "datasource_uid": "prom-main"}


@pytest.mark.parametrize("scene", [hog_scene(), [CALM], [Capture.failed("host", "no", True)]])
@pytest.mark.parametrize(
    ("name", "notes", "said"),
    [
        ("DatasourceError", {"Error": "timed out"}, 'query of the rule "High CPU" (timed out)'),
        ("DatasourceNoData", {}, 'the rule "High CPU" gave no data'),
        ("High CPU", {"grafana_state_reason": "NoData"}, "gave no data"),
    ],
)
def test_grafanas_failed_query_is_not_the_rules_alert(scene, name, notes, said):
    alert = {"name": name, "labels": RULES_OWN, "annotations": notes | {"summary": "CPU is high"}}
    kind = classify(Alert(**alert))
    found, ending, proposal = concluded(kind, *scene, **alert)
    assert (kind, found.symptom, found.cause, proposal) == ("other", Verdict.UNKNOWN, None, None)
    assert said in ending.reason and "prom-main" in ending.needs


@pytest.mark.parametrize(
    ("name", "labels", "subject"),
    [
        ("UnitFailed", {"service": "node-exporter", "name": "sync.service"}, "sync.service"),
        ("UnitFailed", {"service": "monitoring", "name": "sync.timer"}, "sync.timer"),
        ("GroupDown", {"service": "monitoring", "groupname": "nginx"}, "nginx"),
        ("ContainerDown", {"service": "cadvisor", "name": "shop"}, "shop"),
        ("ServiceDown", {"service": "shop", "name": "primary"}, "shop"),
        ("InstanceDown", {"service": "node-exporter"}, "node-exporter"),
        ("ProbeFailed", {"service": "blackbox-exporter"}, None),
        ("UnitFailed", {"name": r"fsck@dev-by\x2duuid.service"}, r"fsck@dev-by\x2duuid.service"),
        ("UnitFailed", {"name": r"a\*.service"}, None),
    ],
)
def test_the_service_that_an_alert_is_about(name, labels, subject):
    assert service_name(Alert(name=name, labels=labels)) == subject


def test_an_exporters_own_labels_do_not_narrow_a_hosts_alert():
    labels = dict.fromkeys(("job", "service", "container"), "node-exporter")
    scene = processes(P(1000, "db", cpu=1), cpus=32)
    assert findings("cpu", scene, labels=labels, starts_at="2026-03-02T10:00Z").cause is None
