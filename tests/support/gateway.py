"""A gateway on loopback with its worker: in this process, or as `firsthand serve`."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import uuid
from contextlib import AsyncExitStack, contextmanager
from datetime import UTC, datetime

import httpx2
import uvicorn
from temporalio.client import Client
from temporalio.worker import Worker

from firsthand import FirsthandPlugin, Settings
from firsthand.actions.fixes import Fix
from firsthand.gateway import app
from firsthand.gateway.access import Access
from firsthand.gateway.state import GatewayState, TemporalConnection
from firsthand.oncall.settings import token_digest
from support.cli import wait_for
from support.office import UNCAPPED, until

ALICE, SENDER = "alice-" + "a" * 30, "sender-" + "s" * 30
PEOPLE = {"alice": token_digest(ALICE)}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def alert(name="HighCPU", host="elsewhere.invalid", **more):
    """As Alertmanager sends one. Its labels are unlike those of any other test's."""
    labels = {"alertname": name, "instance": f"{host}:9100", "test": uuid.uuid4().hex}
    return {
        "status": "firing",
        "labels": labels | more.pop("labels", {}),
        "startsAt": datetime.now(UTC).isoformat(),
        "endsAt": "0001-01-01T00:00:00Z",
        "fingerprint": uuid.uuid4().hex[:16],
    } | more


def resolved(firing):
    return firing | {"status": "resolved", "endsAt": datetime.now(UTC).isoformat()}


def group(*alerts, **more):
    return {"version": "4", "status": "firing", "truncatedAlerts": 0, "alerts": alerts} | more


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self):
        yield


class Gateway(AsyncExitStack):
    def __init__(self, address, identity=None):
        super().__init__()
        self.address, self.identity, self.queue = address, identity, uuid.uuid4().hex

    async def open(self, plugin=None, namespace="default", signing_key=None, **settings):
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings["serve"] = {"url": self.url} | settings.get("serve", {})
        settings["ops"] = UNCAPPED | settings.get("ops", {})
        self.settings = Settings(**settings)
        plugins = [FirsthandPlugin(self.settings, **(plugin or {}))]
        self.client = await Client.connect(
            self.address, namespace=namespace, plugins=plugins, identity=self.identity
        )
        await self.enter_async_context(Worker(self.client, task_queue=self.queue, build_id="tests"))
        connection = TemporalConnection(
            self.client, self.queue, self.queue, "http://ui.invalid", _nobody
        )
        access = Access(self.settings, "127.0.0.1", signing_key)
        self.state = GatewayState(self.settings, access, connected=connection)
        server = _Server(uvicorn.Config(app.create(self.state), log_config=None, lifespan="off"))
        serving = asyncio.create_task(server.serve([listener]))
        self.push_async_callback(asyncio.wait, [serving])
        self.callback(setattr, server, "should_exit", True)
        self.http = await self.enter_async_context(
            httpx2.AsyncClient(base_url=self.url, timeout=60, trust_env=False)
        )
        return self

    async def send(self, *alerts, **more):
        """Gives the runs' ids."""
        response = await self.http.post("/alerts", json=group(*alerts), **more)
        assert response.status_code == 202, response.text
        return [taken["run"] for taken in response.json()["runs"]]

    def handle(self, run):
        return self.client.get_workflow_handle(run, result_type=Fix)

    async def result(self, run):
        return await asyncio.wait_for(self.handle(run).result(), 90)

    async def diagnose(self, one):
        return await self.result(*await self.send(one))

    async def asking(self, run):
        async def action():
            found = await self.handle(run).query("firsthand.status", result_type=Fix)
            assert found.action or found.status == "UNKNOWN" or not found.open, found
            return found.action if found.wakes_at else None

        return await until(action, 90)

    async def decide(self, run, signal="approve", token=ALICE, **form):
        form = {"request": (await self.asking(run)).request} | form
        return await self.http.post(f"/runs/{run}/{signal}", data=form, headers=bearer(token))


async def _nobody(queue):
    pass


class Daemon:
    """`firsthand serve` or `worker`, whose log goes to a file."""

    def __init__(self, stack, log, *arguments, **environment):
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "firsthand", *map(str, arguments)],
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        stack.callback(self.kill)

    def lines(self, event=""):
        whole = self.log.read_text().split("\n")[:-1]
        assert all(line.startswith("{") for line in whole), whole
        return [line for line in map(json.loads, whole) if event in line["event"]]

    def ready(self):
        return wait_for(lambda: self.lines(" ready"), 90)[0]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
