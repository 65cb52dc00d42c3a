"""`serve` and its commands as processes, through outages and restarts."""

import asyncio
import json
import os
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from support import servers
from support.cli import Cli, processes_in, wait_for
from support.gateway import Daemon, alert, bearer, group, resolved
from support.programs import program


@pytest.fixture
def http():
    with httpx2.Client(timeout=60, trust_env=False) as client:
        yield client


class Relay:
    """Stands between a client and Temporal, so that the way can be cut or given TLS."""

    def __init__(self, address):
        self._target, self._writers = address.split(":"), set()
        self.port = servers.free_port()

    async def open(self, tls=None):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", self.port, ssl=tls)

    def cut(self):
        self._server.close()
        for writer in self._writers:
            if not writer.is_closing():  # Python 3.11.2 can't abort TLS that has closed
                writer.transport.abort()

    async def _join(self, reader, writer):
        async def copy(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
            sink.close()

        far_reader, far_writer = await asyncio.open_connection(*self._target)
        self._writers |= {writer, far_writer}
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


async def test_an_alert_gets_a_503_until_temporal_has_it(lab, address, http):
    relay, port, payload = Relay(address), servers.free_port(), group(alert())
    url = f"http://127.0.0.1:{port}"
    serve = Daemon(
        lab, lab.folder / "log", "serve", "--port", port, TEMPORAL_ADDRESS=f"127.0.0.1:{relay.port}"
    )

    def statuses():
        return http.post(f"{url}/alerts", json=payload).status_code, http.get(
            f"{url}/healthz"
        ).status_code

    await asyncio.to_thread(wait_for, lambda: serve.lines("503"), 90)
    assert await asyncio.to_thread(statuses) == (503, 503)
    await relay.open()
    await asyncio.to_thread(serve.ready)
    assert await asyncio.to_thread(statuses) == (202, 200)
    await asyncio.to_thread(wait_for, lambda: serve.lines("Run stopped"))
    relay.cut()
    assert await asyncio.to_thread(statuses) == (503, 503)
    assert "firsthand_temporal_up 0" in await asyncio.to_thread(servers.get, f"{url}/metrics")
    await relay.open()
    await asyncio.to_thread(wait_for, lambda: statuses() == (202, 200))
    assert await asyncio.to_thread(serve.stop) == 0
    assert len(serve.lines("Run started")) == len(serve.lines("Run stopped")) == 1
    relay.cut()


async def test_an_alert_that_is_sent_once_while_temporal_is_away_is_not_lost(lab, address, http):
    """As Grafana sends it, which takes a 503 as final."""
    relay, port = Relay(address), servers.free_port()
    serve = Daemon(
        lab, lab.folder / "log", "serve", "--port", port, TEMPORAL_ADDRESS=f"127.0.0.1:{relay.port}"
    )
    url, first, plain = f"http://127.0.0.1:{port}", alert("First"), alert("Plain", startsAt=None)

    async def send(*alerts):
        answer = await asyncio.to_thread(http.post, f"{url}/alerts", json=group(*alerts))
        return answer.status_code, answer.json()

    await asyncio.to_thread(wait_for, lambda: serve.lines("503"), 90)
    for one in (first, first, plain, resolved(plain)):
        status, said = await send(one)
        assert (status, said["held"], said["lost"]) == (503, 1, 0)
    assert "only in its memory" in said["error"]
    assert "firsthand_alerts_held 3" in await asyncio.to_thread(servers.get, f"{url}/metrics")
    await relay.open()
    await asyncio.to_thread(wait_for, lambda: servers.get(f"{url}/healthz"), 90)
    assert sorted(line["alert"] for line in serve.lines("Run started")) == ["First", "Plain"]
    # So its resolve came after it.
    assert (await send(plain))[1]["runs"][0]["outcome"] == "started"
    assert await asyncio.to_thread(serve.stop) == 0
    relay.cut()


def test_an_alert_that_is_still_held_at_the_end_is_logged(lab, http):
    port, nobody = servers.free_port(), f"127.0.0.1:{servers.free_port()}"
    serve = Daemon(lab, lab.folder / "log", "serve", "--port", port, TEMPORAL_ADDRESS=nobody)
    wait_for(lambda: serve.lines("503"), 90)
    assert http.post(f"http://127.0.0.1:{port}/alerts", json=group(alert("Held"))).is_server_error
    assert serve.stop() == 0
    assert [line["alert"] for line in serve.lines("is lost")] == ["Held"]


def use_up(mount):
    with suppress(OSError), (mount / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**16))


def test_on_a_full_disk_it_answers_503_and_recovers_when_there_is_room(lab, http):
    mount, port = lab.tmpfs("size=48m"), servers.free_port()
    home, url = mount / "home", f"http://127.0.0.1:{port}"
    use_up(mount)
    arguments = "serve", "--fix", "--port", port
    serve = Daemon(lab, lab.folder / "log", *arguments, FIRSTHAND_HOME=str(home))

    sent = []

    def send():
        sent.append(f"A{len(sent)}")
        return http.post(f"{url}/alerts", json=group(alert(sent[-1]))).status_code

    def recovers():
        assert http.get(f"{url}/healthz").status_code == 503
        (mount / "filler").unlink()
        wait_for(lambda: http.get(f"{url}/healthz").status_code == 200, 120)
        assert send() == 202
        # A start whose answer was lost is not logged, so the ends are counted.
        wait_for(
            lambda: len({line["run"] for line in serve.lines("Run stopped")}) == len(sent), 120
        )

    wait_for(lambda: len(serve.lines("503")) > 1, 90)
    assert "no room" in serve.lines("503")[-1]["reason"] and send() == 503
    recovers()

    # The server goes on in the room that its files have. Then it ends, or refuses to write.
    use_up(mount)
    wait_for(lambda: send() == 503, 120)
    failures = len(serve.lines("503"))
    for pid in processes_in(home):
        with suppress(ProcessLookupError):
            os.kill(pid, 9)
    wait_for(lambda: len(serve.lines("503")) > failures)
    # The next server can't start, or starts and can't write.
    wait_for(lambda: len(serve.lines("503")) > failures + 1 or serve.lines(" ready")[1:], 90)
    wait_for(lambda: send() == 503, 120)
    recovers()
    assert serve.stop() == 0 and not processes_in(home)


def test_an_approval_outlasts_kills_and_an_edit_and_a_replay_logs_nothing(
    lab, disk, http, tmp_path
):
    with Cli() as cli:
        made = cli.json("token", "Alice O'Neil", code=0)
        config = f'[serve.people]\n"{made["name"]}" = "{made["digest"]}"\n'
        config += f"[ops]\nlog_paths = ['{disk.mount}']\narchive = '{lab.folder}'\n"
        Path("firsthand.toml").write_text(config)
        first = Daemon(lab, lab.folder / "1.log", "serve", "--fix", "--port", 0)
        url, login = first.ready()["url"], bearer(made["token"]) | {"Accept": "application/json"}
        sent = http.post(f"{url}/alerts", json=group(alert(), disk.alert())).json()["runs"]
        ended, waiting = (taken["run"] for taken in sent)

        def report(run):
            return http.get(f"{url}/runs/{run}", headers=login).json()

        request = wait_for(lambda: report(waiting).get("wakes_at") and report(waiting), 90)[
            "action"
        ]["request"]
        first.kill()
        wait_for(lambda: not processes_in(tmp_path / "home"))

        Path("firsthand.toml").write_text(f"lookback_minutes = 20\n{config}")
        second = Daemon(lab, lab.folder / "2.log", "serve", "--fix", "--port", 0)
        url = second.ready()["url"]
        for pid in processes_in(tmp_path / "home"):  # the embedded server that it started
            os.kill(pid, 9)
        wait_for(lambda: len(second.lines(" ready")) == 2, 90)
        http.post(f"{url}/runs/{waiting}/approve", data={"request": request}, headers=login)
        [line] = wait_for(lambda: second.lines("Run stopped"), 90)
        assert (line["run"], line["status"], disk.is_full) == (waiting, "SUCCEEDED", False)
        assert report(waiting)["action"]["approval"]["by"] == "Alice O'Neil"

        assert cli.json("mark", ended, "wrong", "--by", "bob", code=0)["right"] is False
        assert f"Wrong: {ended}" in cli.run("scorecard").stdout
        assert {run["run"] for run in cli.json("runs")["runs"]} == {ended, waiting}
        assert second.stop() == 0 and not processes_in(tmp_path / "home")
        assert [line["run"] for line in first.lines("Run stopped")] == [ended]
        assert len(second.lines("Run stopped")) == 1


def test_what_keeps_it_from_starting_is_named(cli):
    assert "needs tokens" in cli.json("serve", "--listen", "192.0.2.1", code=2)["error"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "already in use" in cli.json("serve", "--port", taken.getsockname()[1], code=2)["error"]
        )


async def test_doctor_names_each_fix_and_setup_mends_the_namespace_over_tls(
    address, namespace, sshd, listener, tmp_path
):
    files = {name: str(tmp_path / name) for name in ("cert", "key")}
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=temporal"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    out = ["-out", files["cert"], "-keyout", files["key"]]
    subprocess.run(
        [program("openssl"), *request.split(), *more, *out], check=True, capture_output=True
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=files["cert"])
    tls.load_cert_chain(files["cert"], files["key"])
    tls.set_alpn_protocols(["h2"])
    tls.verify_mode = ssl.CERT_REQUIRED
    await (relay := Relay(address)).open(tls)
    cloud = {
        "TEMPORAL_ADDRESS": f"127.0.0.1:{relay.port}",
        "TEMPORAL_API_KEY": "a-key",
        "TEMPORAL_TLS_SERVER_CA_CERT_PATH": files["cert"],
        "TEMPORAL_TLS_CLIENT_CERT_PATH": files["cert"],
        "TEMPORAL_TLS_CLIENT_KEY_PATH": files["key"],
    }
    Path("firsthand.toml").write_text(
        f"""
        task_queue = "nobody"
        fleet = [{{hosts = ["web-*", "stranger"]}}, {{hosts = "db-*", via = "worker"}}]
        prometheus.url = "http://127.0.0.1:{servers.free_port()}"
        notify.slack_channel = "#ops"
        serve.fix = true
        {sshd.toml}"""
    )
    hosts = [f"--host={host}" for host in ("stranger", "db-1", "unlisted")]
    with Cli(**cloud, SLACK_BOT_TOKEN="wrong") as cli:
        found = await asyncio.to_thread(cli.json, "doctor", *hosts, code=2)
        done = await asyncio.to_thread(cli.json, "setup", "--retention-days", "9", code=0)
    relay.cut()
    assert "FirsthandStop" in done["search_attributes"] and done["retention_days"] == 9
    assert {"name": "temporal", "status": "ok"}.items() <= found["checks"][4].items()
    for name, fix in {
        "config": "firsthand token NAME",
        "search attributes": "firsthand setup",
        "retention": "--retention-days",
        "workers": "firsthand worker",
        "prometheus": "check prometheus.url",
        "slack": "invalid_auth; give SLACK_BOT_TOKEN",
        "host stranger": "not in known_hosts; add it",
        "host db-1": "firsthand worker --host db-1",
        "host unlisted": "add a [[fleet]] rule",
    }.items():
        assert fix in json.dumps([c for c in found["checks"] if c["name"] == name]), name
