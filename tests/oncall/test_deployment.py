"""What can be checked of docker/ without a Docker engine or a running systemd."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from typer.main import get_command

from firsthand import Settings
from firsthand.actions import signing
from firsthand.cli.app import app
from firsthand.core.alert import Alert
from firsthand.diagnosis.fleet import HOST_QUEUE, route
from firsthand.gateway.access import Access
from firsthand.oncall.settings import token_digest
from support.cli import ROOT
from support.linux import classify
from support.programs import program

DOCKER = ROOT / "docker"
SIDES = ("hosts", "payments")
KINDS = {
    "HostHighCpu": "cpu",
    "HostHighLoad": "load",
    "HostMemoryLow": "memory",
    "HostDiskSpaceLow": "disk_space",
    "HostInodesLow": "inodes",
    "HostDiskIoSaturated": "disk_io",
    "HostOomKill": "oom",
    "HostFileDescriptorsLow": "fd",
    "ProcessFileDescriptorsLow": "fd",
    "HostDown": "service_down",
}


def run(*command, code=0):
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout + result.stderr * bool(code)


def fresh_copy(folder):
    """Without the developer's own keys."""
    program("ssh-keygen")
    return shutil.copytree(DOCKER, folder / "docker", ignore=shutil.ignore_patterns("local*"))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The folder after `init`, and the tokens that it printed."""
    folder = fresh_copy(tmp_path_factory.mktemp("stack"))
    tokens = dict(re.findall(r"http://(\w+)\S+ +(\w+)", run(folder / "init", "alice.b")))
    path = folder / "local/payments-worker.env"
    path.write_text(path.read_text().replace("# STRIPE_API_KEY=", "STRIPE_API_KEY=sk_test_1"))
    return folder, tokens


@pytest.fixture(scope="module")
def local(made):
    return made[0] / "local"


@pytest.fixture(scope="module")
def services(made):
    compose = [program("docker-compose"), "--file", made[0] / "compose.yaml"]
    return json.loads(run(*compose, "config", "--format", "json"))["services"]


def parsed(arguments):
    name, *rest = arguments
    return get_command(app).commands[name].make_context(name, rest).params


def unit_lines(name):
    text = (DOCKER / "systemd" / name).read_text().replace("\\\n", " ")
    return re.findall(r"(?m)^(\w+)=(.*)", text)


def test_the_shipped_configs_load_and_are_in_shadow_mode():
    for side in SIDES:
        settings = Settings.load(DOCKER / side / "firsthand.toml")
        assert settings.task_queue and settings.actions.task_queue
        assert not (settings.serve.fix or settings.ops.unattended)
    assert Settings.load(DOCKER / "payments/firsthand.toml").stripe.allow_live is False


@pytest.mark.parametrize(("side", "other"), [SIDES, SIDES[::-1]])
def test_a_token_and_a_signing_key_count_on_their_own_side_only(made, local, side, other):
    settings, tokens = Settings.load(local / side / "firsthand.toml"), made[1]
    assert settings.serve.people == {"alice.b": token_digest(tokens[side])}
    assert tokens[side] != tokens[other]
    [public] = settings.approval.gateway_keys
    for signer in SIDES:
        signature = signing.sign((local / f"secrets/{signer}_signing_key").read_bytes(), b"")
        assert signing.is_signed(public, b"", signature) == (signer == side)


def test_containers_can_read_what_init_makes_and_other_users_cannot(local):
    assert local.stat().st_mode & 0o777 == 0o700
    for path in local.rglob("*"):
        mode = 0o755 if path.is_dir() else 0o600 if path.suffix == ".env" else 0o644
        assert path.stat().st_mode & 0o777 == mode, path


def test_init_never_replaces_keys(made, local):
    before = (local / "secrets/ssh_key").read_bytes()
    assert "exists" in run(made[0] / "init", "bob", code=2)
    assert (local / "secrets/ssh_key").read_bytes() == before


def test_init_refuses_a_name_that_would_spoil_the_config(tmp_path):
    folder = fresh_copy(tmp_path)
    for names in ([], [""], ["--help"], ['a"b'], ["Firsthand"], ["alice", "bob"]):
        run(folder / "init", *names, code=2)
    assert not list(folder.glob("local*"))


def test_the_builder_gets_what_the_dockerfile_copies_and_no_more():
    first, *rules = re.findall(r"(?m)^[^#\n].*", (ROOT / ".dockerignore").read_text())
    sent = {rule[1:] for rule in rules if rule.startswith("!")}
    copies = re.findall(r"(?m)^COPY ([^-].*) \S+$", (DOCKER / "Dockerfile").read_text())
    assert first == "*" and sent == set(" ".join(copies).split())
    links = [path for path in (ROOT / "src/firsthand").iterdir() if path.is_symlink()]
    assert {link.resolve().name for link in links} <= sent


def test_each_service_has_a_command_line_that_is_accepted(services):
    given = {name: parsed(s["command"]) for name, s in services.items() if "build" in s}
    assert set(given["hosts-worker"]["role"]) == {"diagnosis", "host", "ops"}
    assert set(given["payments-worker"]["role"]) == {"diagnosis", "payments", "agents"}
    for side in SIDES:
        assert given[f"{side}-gateway"]["no_worker"] and not given[f"{side}-gateway"]["fix"]


@pytest.mark.parametrize("side", SIDES)
def test_each_gateway_has_what_it_needs_to_listen(services, local, monkeypatch, side):
    gateway = services[f"{side}-gateway"]
    for name, value in gateway["environment"].items():
        monkeypatch.setenv(name, value.replace("/run/secrets", str(local / "secrets")))
    settings = Settings.load(local / side / "firsthand.toml")
    Access(settings, parsed(gateway["command"])["listen"], None)
    assert settings.serve.url.endswith(f":{gateway['ports'][0]['published']}")


def test_each_secret_goes_only_where_it_is_needed(services, local):
    holders = defaultdict(set)
    for name, service in services.items():
        variables = [v for v in service.get("environment", {}) if re.search("_API_KEY|_PWD", v)]
        for held in [*variables, *(secret["source"] for secret in service.get("secrets", []))]:
            holders[held].add(name)
        for source in (Path(volume["source"]) for volume in service.get("volumes", [])):
            if source.is_relative_to(local):
                holders[f"{source.name}/"].add(name)
    assert holders == {
        "STRIPE_API_KEY": {"payments-worker"},
        "POSTGRES_PWD": {"postgres", "temporal", "temporal-schema"},
        "ssh_key": {"hosts-worker"},
        "hosts_alert_token": {"hosts-gateway", "alertmanager"},
        "hosts_signing_key": {"hosts-gateway"},
        "payments_alert_token": {"payments-gateway"},
        "payments_signing_key": {"payments-gateway"},
        "stripe_webhook_secret": {"payments-gateway"},
        "hosts/": {"hosts-gateway", "hosts-worker"},
        "payments/": {"payments-gateway", "payments-worker"},
        "targets/": {"prometheus"},
    }
    assert not any("PRIVATE" in p.read_text() for side in SIDES for p in (local / side).iterdir())


def test_the_sides_share_no_namespace_network_or_volume(services):
    for name, service in services.items():
        if "build" in service:
            side = "payments" if name.startswith("payments") else "hosts"
            assert service["environment"]["TEMPORAL_NAMESPACE"] == side
            assert set(service.get("networks", ())) <= {side}
            assert {Path(volume["source"]).name for volume in service.get("volumes", [])} <= {side}
    assert services["temporal-namespaces"]["command"] == ["namespaces", *SIDES]


def test_what_sees_the_hosts_processes_cannot_read_their_keys(services):
    seeing = [service for service in services.values() if service.get("pid") == "host"]
    assert sorted(service["user"] for service in seeing) == ["10002:10002", "10003:10003"]
    assert all(service["cap_drop"] == ["ALL"] for service in seeing)
    assert not any({"cap_add", "privileged"} & set(service) for service in services.values())


def test_ports_are_on_loopback_and_images_are_pinned(services):
    assert {p["host_ip"] for s in services.values() for p in s.get("ports", [])} == {"127.0.0.1"}
    for service in services.values():
        assert "build" in service or re.match(r"[\w/-]+:v?\d+\.\d+", service["image"])


def test_an_alert_about_the_docker_host_reaches_its_worker(services):
    [name] = re.findall(r"instance: ([\w-]+)", (DOCKER / "prometheus/prometheus.yml").read_text())
    fleet = Settings.load(DOCKER / "hosts/firsthand.toml").fleet
    queue = HOST_QUEUE.format(host=parsed(services["docker-host"]["command"])["host"])
    assert route(Alert(name="HostHighCpu", host=name), fleet, listed_only=True).task_queue == queue


def test_prometheus_takes_its_config_and_the_rules_pass_their_tests():
    run(program("promtool"), "check", "config", DOCKER / "prometheus/prometheus.yml")
    run(program("promtool"), "test", "rules", DOCKER / "prometheus/rules.test.yml")
    tested = re.findall(r"alertname: (\w+)", (DOCKER / "prometheus/rules.test.yml").read_text())
    assert set(tested) == set(KINDS)


def test_alertmanager_takes_its_config():
    run(program("amtool"), "check-config", DOCKER / "alertmanager/alertmanager.yml")


def test_each_rule_is_of_its_kind_and_fires_above_firsthands_threshold():
    text = (DOCKER / "prometheus/rules.yml").read_text()
    rules = dict(rule.split("\n", 1) for rule in text.split("- alert: ")[1:])
    assert {name: classify(Alert(name=name)) for name in rules} == KINDS
    own = dict(Settings().thresholds)
    own |= {"disk_space": own["disk"], "inodes": own["disk"]}
    for name, kind in KINDS.items():
        if kind in own:
            assert float(re.search(r"> ([\d.]+)", rules[name])[1]) * 100 > own[kind], name


@pytest.mark.parametrize(
    ("name", "roles"), [("firsthand-host.service", []), ("ops.conf", ["host", "ops"])]
)
def test_the_unit_starts_a_hosts_worker_and_leaves_its_view_alone(name, roles):
    lines = unit_lines(name)
    given = parsed(shlex.split(dict(lines)["ExecStart"])[1:])
    assert given["host"] and list(given["role"] or ()) == roles
    blinding = r"Protect|Private|ProcSubset|DynamicUser|Root|Temporary|Mount|.*(Paths|Credential)"
    assert [key for key, _ in lines if re.match(blinding, key)] == []


@pytest.mark.parametrize("acts", [False, True])
def test_systemd_finds_no_fault_in_the_unit(tmp_path, acts):
    unit = tmp_path / "firsthand-host.service"
    files = {unit.name: unit} | ({"ops.conf": Path(f"{unit}.d/ops.conf")} if acts else {})
    for name, path in files.items():
        text = (DOCKER / "systemd" / name).read_text()
        path.parent.mkdir(exist_ok=True)
        path.write_text(text.replace("/opt/firsthand/bin/firsthand", sys.executable))
    command = [program("systemd-analyze"), "verify", unit]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    # A misspelt key or value only draws a warning.
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr
