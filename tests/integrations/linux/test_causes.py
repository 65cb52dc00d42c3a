"""The hypotheses, on made-up hosts. tests/system has those that can be caused for real."""

from datetime import timedelta

import pytest

from firsthand import Verdict
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.evidence import Window
from firsthand.integrations.linux.facts import (
    Change,
    Changes,
    Filesystem,
    Filesystems,
    ScheduledJob,
    Sockets,
)
from support.scenes import GIB, NOW, WINDOW, P, T, findings, logs, printed, processes, reduced

HOG = P(4242, "api", cpu=1.8, age=300)


def kinds(items):
    return [item.kind for item in items]


def top(cpu, extra=""):
    frame = f"top - 10:00:05\n  PID {extra} %CPU COMMAND\n 4242 {extra and 1} {cpu} api\n"
    return printed("top", frame * 2)


def test_one_source_is_medium_and_a_later_one_makes_it_high():
    assert findings("cpu", processes(HOG)).cause.confidence == "medium"
    assert findings("cpu", processes(HOG), top(175)).cause.confidence == "high"


def test_a_leniently_parsed_source_neither_confirms_nor_contradicts():
    for cpu in (175, 0):
        assert findings("cpu", processes(HOG), top(cpu, "NEW")).cause.confidence == "medium"


def test_sources_that_disagree_leave_several_explanations_and_no_cause():
    found = findings("cpu", processes(HOG), top(2))
    assert found.cause is None and len(found.conflicts) == 1
    assert [(h.kind, h.confidence) for h in found.alternatives] == [
        ("cpu_hog", "conflict"),
        ("cpu_spike", "conflict"),
    ]


def test_error_text_is_never_evidence():
    found = findings("cpu", processes(HOG), printed("top", "top: failed tty get 4242\n"))
    assert "top" in [gap.source for gap in found.missing]
    assert "top" not in [evidence.source for evidence in found.evidence]


def test_a_spike_in_one_sample_is_no_cause():
    found = findings("cpu", processes(P(1000, "cron", cpu=[0, 2, 0])))
    assert (found.cause, kinds(found.alternatives)) == (None, ["cpu_spike"])


def test_the_busiest_process_on_a_calm_host_is_no_cause():
    found = findings("cpu", processes(P(1000, "db", cpu=0.4)))
    assert (found.symptom, found.hypotheses) == (Verdict.FAIL, ())


def test_one_full_core_on_a_big_host_does_not_explain_an_earlier_alert():
    scene = processes(P(1000, "db", cpu=1), cpus=32)
    assert findings("cpu", scene, starts_at=NOW).cause is None
    assert findings("cpu", scene).cause.subject.pid == 1000


def test_busy_time_that_no_visible_process_explains_is_a_gap():
    found = findings("cpu", processes(P(1000, "db", cpu=0.5), ticks={"user": 1.4}))
    assert found.cause is None
    assert "belongs to no process" in found.missing[0].reason


def test_firsthand_is_never_the_culprit():
    found = findings("cpu", processes(P(1000, "python", cpu=1.9, more={"own": True})))
    assert (found.symptom, found.hypotheses) == (Verdict.FAIL, ())


def test_a_pool_of_workers_is_named_by_its_parent():
    workers = [P(11 + n, "php-fpm", cpu=0.3, ppid=10, forked=True) for n in range(6)]
    cause = findings("cpu", processes(P(10, "php-fpm"), *workers)).cause
    assert (cause.kind, cause.subject.pid) == ("cpu_group", 10)


@pytest.mark.parametrize(("state", "kind"), [("steal", "cpu_steal"), ("softirq", "interrupt_load")])
def test_time_outside_any_process(state, kind):
    assert findings("cpu", processes(P(9, "db", cpu=0.2), ticks={state: 1.2})).cause.kind == kind


def test_some_steal_does_not_hide_a_hog_or_take_its_blame():
    scene = processes(P(9, "api", cpu=0.6), ticks={"steal": 0.45})
    found = findings("cpu", scene, starts_at=NOW)
    assert (found.cause.subject.pid, kinds(found.alternatives)) == (9, ["cpu_steal"])
    assert findings("cpu", scene, name="CpuStealHigh").cause.kind == "cpu_steal"


@pytest.mark.parametrize("kind", ["cpu", "load"])
@pytest.mark.parametrize(("own", "steal"), [(0, 0.42), (0.2, 0.42), (0.5, 1.2)])
def test_steal_on_an_otherwise_idle_host_is_the_symptom_only_of_an_alert_about_it(kind, own, steal):
    ours = P(50, "python", cpu=own, more={"own": True})
    scene = processes(P(9, "api", cpu=0.02), ours, ticks={"steal": steal})
    found = findings(kind, scene)
    assert (found.symptom, found.hypotheses) == (Verdict.FAIL, ())
    assert findings(kind, scene, name="CpuStealHigh").cause.kind == "cpu_steal"


@pytest.mark.parametrize("stolen", range(0, 100, 5))
def test_whatever_is_stolen_from_a_hog_the_symptom_stands_and_has_a_cause(stolen):
    scene = processes(P(9, "api", cpu=1 - stolen / 100), ticks={"steal": stolen / 100})
    cause = findings("cpu", scene, starts_at=NOW).cause
    assert cause.kind == ("cpu_hog" if stolen <= 60 else "cpu_steal")


def test_tasks_that_steal_keeps_waiting_count_as_load():
    starved = [P(20 + n, f"job{n}", cpu=0.15, state="R") for n in range(4)]
    found = findings("load", processes(*starved, ticks={"steal": 1.4}))
    assert (
        found.cause.kind == "cpu_steal" and "4.0 tasks were runnable" in found.evidence[0].content
    )


def test_a_thread_leak():
    leaking = P(9, "app", cpu=1.5, threads=[900, 920, 940, 960], more={"unit": "app.service"})
    cause = findings("cpu", processes(leaking)).cause
    assert (cause.kind, cause.subject.unit) == ("thread_leak", "app.service")


@pytest.mark.parametrize(
    ("jvm", "ruled_out", "gap"), [(False, True, False), (True, False, False), (None, False, True)]
)
def test_a_jvm_is_known_by_its_library_not_its_name(jvm, ruled_out, gap):
    found = findings("cpu", processes(P(9, "java", cpu=1.5, more={"jvm": jvm})))
    assert ("jvm" in kinds(found.ruled_out), bool(found.missing)) == (ruled_out, gap)
    assert ("jstat" in found.cause.next_step) == bool(jvm)


def test_what_is_seen_after_an_alert_resolved_is_outside_its_window():
    window = Window(start=WINDOW.start, end=NOW - timedelta(minutes=5))
    found = findings("cpu", processes(HOG), window=window, status="resolved")
    assert (found.cause, found.alternatives[0].confidence) == (None, "low")


def test_a_process_younger_than_the_alert_does_not_explain_its_onset():
    cause = findings("cpu", processes(HOG), top(175), starts_at=NOW - timedelta(minutes=20)).cause
    assert cause.confidence == "medium" and "not the onset" in cause.summary


def test_an_unknown_alert_gets_context_and_no_cause():
    found = findings("other", processes(HOG))
    assert found.hypotheses == ()
    assert any("pid 4242" in e.content for e in found.evidence if e.id in found.context)


def deployed(name, ago):
    change = Change(time=T - ago, name=name, version="2.1", source="deploys.jsonl")
    return findings("cpu", processes(HOG), reduced("changes", Changes(deploys=[change], jobs=[])))


def test_a_process_that_started_after_its_own_deploy_is_linked_to_it():
    assert deployed("api", 320).cause.subject.deploy == "api 2.1"


def test_a_deploy_after_the_process_started_is_ruled_out():
    found = deployed("api", 60)
    assert found.cause.subject.deploy is None and "deploy" in kinds(found.ruled_out)


def test_another_services_deploy_is_called_a_coincidence():
    found = deployed("billing", 320)
    assert found.cause.subject.deploy is None
    assert "coincidence" in next(e.content for e in found.evidence if e.id in found.context)


@pytest.mark.parametrize(
    ("job", "planned"),
    [
        (
            ScheduledJob(
                name="j",
                source="cron",
                due=T,
                schedule="*/5 * * * *",
                command="/usr/bin/api >/dev/null",
            ),
            True,
        ),
        (
            ScheduledJob(
                name="j", source="cron", due=T, schedule="0 2 * * *", command="/usr/bin/api"
            ),
            False,
        ),
        (ScheduledJob(name="j", source="systemd", due=T - 301, unit="backup.service"), True),
        (
            ScheduledJob(name="j", source="config", due=T - 600, until=T + 600, command="bin/api"),
            True,
        ),
        (
            ScheduledJob(name="j", source="config", due=T - 6000, until=T - 600, command="bin/api"),
            False,
        ),
    ],
)
def test_a_job_is_planned_only_at_its_time(job, planned):
    hog = P(4242, "api", cpu=1.8, age=300, more={"unit": "backup.service"})
    cause = findings(
        "cpu", processes(hog), reduced("changes", Changes(deploys=[], jobs=[job]))
    ).cause
    assert (cause.kind == "planned_job", "No fix" in cause.next_step) == (planned, planned)
    assert ("outside its planned time" in cause.summary) != planned


def disk(megabytes, wait=1, requests=100):
    def files(i):
        sectors = int(2048 * sum(megabytes[:i]))
        line = f"0 0 0 0 {requests * i} 0 {sectors} {wait * requests * i} 0 {990 * i} 0"
        return {"/proc/diskstats": f"8 0 sda {line}\n8 1 sda1 {line}\n"}

    return files


def test_io_wait_leads_to_the_device_and_its_writer():
    scene = processes(P(9, "dump", io=90 * 2**20), ticks={"iowait": 1}, files=disk([100] * 3))
    cause = findings("cpu", scene).cause
    assert (cause.kind, cause.subject.pid, cause.subject.device) == ("io_hog", 9, "sda")


@pytest.mark.parametrize("kind", ["cpu", "load"])
@pytest.mark.parametrize(("state", "cpus", "waiting"), [("S", 2, 0.3), ("D", 8, 1)])
def test_a_busy_disk_is_context_while_the_cpus_are_mostly_idle(kind, state, cpus, waiting):
    writer = P(9, "dump", io=90 * 2**20, state=state)
    scene = processes(writer, cpus=cpus, ticks={"iowait": waiting}, files=disk([100] * 3))
    found = findings(kind, scene)
    assert (found.symptom, found.cause) == (Verdict.FAIL, None)
    assert any("pid 9" in e.content for e in found.evidence if e.id in found.context)
    assert findings(kind, scene, name="CpuWaitHigh").cause.kind == "io_hog"


def test_a_slow_device_is_not_blamed_on_its_only_user():
    scene = processes(P(9, "db", io=2**18), files=disk([0.25] * 3, wait=400, requests=4))
    assert findings("disk_io", scene).cause.kind == "io_slow_device"


def test_series_that_rise_together_are_siblings():
    found = findings("cpu", processes(P(9, "sync", cpu=[0, 2, 2]), files=disk([0, 99, 99])))
    assert any("CPU use and disk traffic together" in e.content for e in found.evidence)


def test_firsthands_own_threads_are_no_load():
    own = [P(20 + n, "python", cpu=0.4, state="R", more={"own": True}) for n in range(4)]
    assert findings("load", processes(*own)).symptom is Verdict.FAIL


def test_load_from_blocked_tasks():
    stuck = [P(20 + n, "ls", state="D") for n in range(8)]
    cause = findings("load", processes(*stuck)).cause
    assert (cause.kind, cause.subject.command) == ("blocked_processes", "ls")


SHORT = {"MemAvailable": GIB // 2}


def test_page_cache_is_no_fault():
    found = findings(
        "memory", processes(P(9, "db", rss=GIB), memory={"MemFree": 0, "Cached": 6 * GIB})
    )
    assert (found.symptom, found.hypotheses) == (Verdict.FAIL, ())
    assert "page_cache" in kinds(found.ruled_out)


def test_a_small_leak_outranks_a_large_steady_process():
    leak = P(8, "leaky", rss=[n * 2**23 for n in (10, 11, 12, 13)])
    found = findings("memory", processes(P(9, "db", rss=6 * GIB), leak, memory=SHORT))
    assert (found.cause.subject.pid, found.alternatives[0].subject.pid) == (8, 9)


def test_growth_that_stops_is_no_leak():
    warming = P(8, "app", rss=[n * 2**23 for n in (10, 11, 12, 13)])
    found = findings(
        "memory", processes(warming), processes(P(8, "app", rss=13 * 2**23), name="resample")
    )
    assert found.cause is None and "memory_leak" in kinds(found.ruled_out)


def test_tmpfs_is_a_fault():
    shm = Filesystem(
        mount="/dev/shm",
        source="tmpfs",
        type="tmpfs",
        device=1,
        used_bytes=6 * GIB,
        available_bytes=0,
        inodes=9,
        inodes_used=1,
    )
    scene = processes(P(9, "db"), memory=SHORT | {"Shmem": 6 * GIB, "Cached": 6 * GIB})
    cause = findings("memory", scene, reduced("filesystems", Filesystems(mounted=[shm]))).cause
    assert (cause.kind, cause.subject.mount) == ("tmpfs_usage", "/dev/shm")


def test_swap_and_kernel_memory():
    swapped = processes(
        P(9, "db", more={"swap_bytes": GIB}), memory={"SwapTotal": GIB, "SwapFree": 0}
    )
    assert findings("memory", swapped).cause.kind == "swap_usage"
    assert (
        findings("memory", processes(memory=SHORT | {"SUnreclaim": 6 * GIB})).cause.kind
        == "kernel_memory"
    )


def test_a_kernel_log_that_was_denied_rules_nothing_out():
    scene = processes(files=lambda i: {"/proc/vmstat": "oom_kill 2\n"})
    found = findings("oom", Capture.failed("kernel_log", "denied"), scene)
    assert (found.symptom, found.ruled_out) == (Verdict.UNKNOWN, ())


def network(errors=0, again=0, tracked=0, **sockets):
    def files(i):
        return {
            "/proc/net/snmp": f"Tcp: OutSegs RetransSegs\nTcp: {1000 * i} {again * i}\n",
            "/proc/net/dev": f"eth0: 0 {1000 * i} {errors * i}" + " 0" * 13,
            "/proc/sys/net/netfilter/nf_conntrack_count": str(tracked),
            "/proc/sys/net/netfilter/nf_conntrack_max": "100",
        }

    look = Sockets(states={}, listeners=[], close_wait=[], **sockets)
    return findings("network", reduced("network", look, look, files=files))


def test_network_counters():
    assert network().symptom is Verdict.FAIL
    assert network(errors=50, again=100).cause.subject.device == "eth0"
    assert network(tracked=99).cause.kind == "conntrack_full"
    assert network(again=100, retransmitting={"5432": 9}).cause.subject.port == 5432


def test_retransmits_alone_are_a_symptom_not_a_cause():
    found = network(again=100)
    assert (found.symptom, found.cause, kinds(found.alternatives)) == (
        Verdict.PASS,
        None,
        ["retransmits"],
    )


def unit(active, sub, result, restarts=0):
    text = (
        f"Id=api.service\nLoadState=loaded\nActiveState={active}\nSubState={sub}\nResult={result}\n"
        f"NRestarts={restarts}\n"
    )
    log = logs(
        "2026-03-02T08:00:00Z ERROR long ago\n2026-03-02T09:59:00Z FATAL bad config\n",
        "/var/log/api.log",
    )
    return findings("service_down", printed("systemd", text), log, labels={"name": "api.service"})


@pytest.mark.parametrize(
    ("state", "kind"),
    [
        (("activating", "auto-restart", "exit-code", 14), "crash_loop"),
        (("failed", "failed", "exit-code"), "service_failed"),
        (("inactive", "dead", "success"), "service_stopped"),
    ],
)
def test_a_units_state_and_its_last_error(state, kind):
    found = unit(*state)
    assert (found.cause.kind, found.cause.subject.unit) == (kind, "api.service")
    assert "bad config" in found.cause.summary
    assert "long ago" not in found.model_dump_json()


def test_a_running_unit_is_not_down():
    assert unit("active", "running", "success", restarts=5).symptom is Verdict.FAIL
