"""Services that are down, on a host with no systemd."""

import os
import signal

from accuracy import fixtures, workloads
from accuracy.cases import CANT_TELL, Truth, caused_by
from accuracy.faults.memory import killed
from accuracy.lab import LOGS, Lab
from accuracy.registry import fault

_DOWN = "service_stopped service_failed"
_TAKEN = "FATAL listen tcp 127.0.0.1:{}: bind: address already in use"


def _service(lab: Lab, name: str | None = None) -> tuple[str, int]:
    lab.labels |= {"service": name or lab.name(), "port": lab.port()}
    return lab.labels["service"], lab.labels["port"]


@fault("service_down")
def nginx_finds_its_port_taken(lab: Lab) -> Truth:
    lab.labels["service"] = "nginx"
    squatter = lab.run(workloads.idle, 0, port := lab.port())
    lab.wait(fixtures.nginx(lab, port))
    return caused_by("port_conflict", pid=squatter.pid, port=port)


@fault("service_down")
def nginx_with_a_broken_config(lab: Lab) -> Truth:
    _, port = _service(lab, "nginx")
    lab.wait(fixtures.nginx(lab, port, more="proxy_buffring off;"))
    return caused_by(_DOWN, command="nginx")


@fault("service_down")
def crash_loop(lab: Lab) -> Truth:
    name, _ = _service(lab)
    error = f'echo "$(date -u +%FT%TZ) FATAL connect 127.0.0.1:{lab.port()}: connection refused"'
    service = lab.script(name, f"sleep {lab.random.uniform(0.05, 0.9):.2f}; {error}; exit 1")
    loop = f"while :; do {service} >>{LOGS}/{name}.log; sleep {lab.random.uniform(0, 1):.2f}; done"
    lab.start(lab.script("keepalive", loop))
    log = LOGS / f"{name}.log"
    lab.until(lambda: log.exists() and log.read_text().count("\n") >= 3)
    return caused_by("crash_loop", command=name)


@fault("service_down")
def redis_was_shut_down(lab: Lab) -> Truth:
    name, port = _service(lab, "redis-server")
    os.kill((server := fixtures.redis(lab, port)).pid, signal.SIGTERM)
    lab.wait(server)
    return caused_by("service_stopped", command=name)


@fault("service_down")
def frozen_service(lab: Lab) -> Truth:
    name, port = _service(lab)
    os.kill((server := lab.run(workloads.serve, port, "drain", name=name)).pid, signal.SIGSTOP)
    return caused_by("service_frozen", pid=server.pid)


@fault("service_down", alone=True)
def service_killed_for_memory(lab: Lab) -> Truth:
    name, _ = _service(lab)
    fixtures.log(LOGS / f"{name}.log", fixtures.chatter(lab, 7200, 1))
    killed(lab, lab.cgroup(name, memory=80), name)
    return caused_by("oom_kill_cgroup", command=name)


@fault("service_down")
def listening_on_another_port(lab: Lab) -> Truth:
    name, port = _service(lab)
    lab.run(workloads.idle, 0, lab.port(), name=name)
    return caused_by("not_listening", port=port)


@fault("service_down", trap=True)
def old_errors_before_the_real_one(lab: Lab) -> Truth:
    name, _ = _service(lab)
    lab.run(workloads.idle, 0, busy := lab.port())
    stale = [(ago, _TAKEN.format(busy)) for ago in (90_000, lab.random.uniform(600, 1500))]
    real = (5, "FATAL cannot load the TLS key: permission denied")
    fixtures.log(
        LOGS / f"{name}.log", [*fixtures.chatter(lab, fixtures.DAY, 6, 2000), *stale, real]
    )
    return caused_by(_DOWN, command=name).model_copy(update={"unsaid": "in use"})


@fault("service_down", trap=True)
def log_in_another_time_zone(lab: Lab) -> Truth:
    name = lab.labels["service"] = lab.name()
    hours = lab.random.choice([-8, -5, 2, 5.5, 5.75, 8, 9])
    # Read as UTC, this would be the line that falls in the window.
    lab.run(workloads.idle, 0, decoy := lab.port())
    squatter = lab.run(workloads.idle, 0, port := lab.port())
    lines = [(abs(hours) * 3600 + 60, _TAKEN.format(decoy)), (20, _TAKEN.format(port))]
    fixtures.log(LOGS / f"{name}.log", [*fixtures.chatter(lab, fixtures.DAY, 30), *lines], hours)
    return caused_by("port_conflict", pid=squatter.pid, port=port)


@fault("service_down", trap=True)
def gone_with_only_old_errors(lab: Lab) -> Truth:
    name, _ = _service(lab)
    passing = (lab.random.uniform(600, 1500), "ERROR payment provider timed out, will retry")
    fixtures.log(LOGS / f"{name}.log", [*fixtures.chatter(lab, 7200, 20), passing])
    return CANT_TELL


@fault("service_down", trap=True)
def healthy_service_with_errors(lab: Lab) -> Truth:
    name, port = _service(lab)
    lab.run(workloads.serve, port, "drain", name=name)
    fixtures.log(
        LOGS / f"{name}.log", [*fixtures.chatter(lab, 7200, 0), (40, "ERROR query failed")]
    )
    return CANT_TELL
