"""Two real outages, and how soon their alerts are answered, merged and told in Slack."""

import asyncio
import os
import random
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx2
from temporalio.client import Client

from firsthand import FirsthandPlugin, Settings
from firsthand.temporal.store import effects, runs
from support.faults import Lab, fill
from support.gateway import Daemon, alert, group
from support.listener import Listener
from support.servers import free_port

NAMES = ("DiskFull", "NodeFilesystemAlmostOutOfSpace", "HostOutOfDiskSpace", "DiskSpaceLow")
OTHERS = 5  # alerts of the second outage
THREAD_SECONDS, REPLY_SECONDS = 20, 5


class Outages:
    """`firsthand serve` on this machine, where two small disks are full."""

    def __init__(self, lab: Lab, address: str, seed: int) -> None:
        self._lab, self._address, self._random = lab, address, random.Random(seed)
        self._slack, self._port = lab.enter_context(Listener()), free_port()
        self._mounts = [lab.tmpfs(name=name) for name in ("data", "wal")]
        for mount in self._mounts:
            fill(mount / "app.log", 30)
        self._config = lab.folder / "firsthand.toml"
        self._config.write_text(
            f"task_queue = '{lab.folder.name}'\nnotify = {{slack_channel = '#ops'}}\n"
        )

    def _alert(self, disk: int) -> dict[str, Any]:
        """They name the disk in three ways, which takes three diagnoses that must be merged."""
        pick, mount = self._random.choice, self._mounts[disk]
        place = pick([{"mountpoint": mount}, {"path": mount / "app.log"}, {"path": mount}])
        labels = {name: str(path) for name, path in place.items()} | {
            "severity": pick(["warning", "critical"]),
            "team": f"team-{self._random.randrange(20)}",
            "service": f"service-{self._random.randrange(60)}",
        }
        fired = datetime.now(UTC) - timedelta(seconds=self._random.uniform(0, 120))
        return alert(pick(NAMES), "localhost", labels=labels, startsAt=fired.isoformat())

    async def _serve(self, log: str) -> Daemon:
        command = ["serve", "--port", str(self._port), "--config", self._config]
        environment = self._slack.environment | {"TEMPORAL_ADDRESS": self._address}
        daemon = Daemon(self._lab, self._lab.folder / log, *command, **environment)
        await asyncio.to_thread(daemon.ready)
        return daemon

    def _threads(self) -> int:
        return sum("thread_ts" not in message for message in self._slack.messages)

    async def run(self, count: int, at_once: int, kill: bool, seconds: float) -> dict[str, Any]:
        namespace = os.environ.get("TEMPORAL_NAMESPACE", "default")
        plugins = [FirsthandPlugin(Settings())]
        client = await Client.connect(self._address, namespace=namespace, plugins=plugins)
        alerts = [self._alert(int(n >= count)) for n in range(count + OTHERS)]
        daemon, times = await self._serve("1.log"), dict[str, float]()
        promised, leads = list[str](), set[str]()
        load, began = os.getloadavg()[0], time.monotonic()

        def reached(step: str) -> None:
            times.setdefault(step, round(time.monotonic() - began, 1))

        async def send() -> None:
            nonlocal daemon
            url = f"http://127.0.0.1:{self._port}"
            async with httpx2.AsyncClient(base_url=url, timeout=300, trust_env=False) as http:
                for start in range(0, len(alerts), at_once):
                    answer = await http.post("/alerts", json=group(*alerts[start:][:at_once]))
                    promised.extend(one["run"] for one in answer.raise_for_status().json()["runs"])
            reached("answered")
            if kill:
                daemon.kill()
                daemon = await self._serve("2.log")

        async def watch() -> None:
            while sum(await counts()) + len(leads) < len(alerts):
                await asyncio.sleep(0.25)
                if self._threads() >= 2:
                    reached("two threads")
            reached("all listed")

        async def counts() -> list[int]:
            links = (m["blocks"][-1]["text"]["text"] for m in self._slack.messages)
            leads.update(link.partition("/runs/")[2].partition("|")[0] for link in links)
            found = [await effects.read(client, lead) for lead in leads]
            return sorted(one.count if one else 0 for one in found)

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(send(), watch())
        daemon.kill()  # or with no time left, it would slow down what follows
        found = [await runs.find(client, run) for run in promised]
        return {
            "alerts": len(alerts),
            "in one POST": min(at_once, len(alerts)),
            "killed after the reply": kill,
            "seconds until": times,
            "threads": self._threads(),
            "messages": len(self._slack.messages),
            "effects": await counts(),
            "runs": Counter(one.run_memo.status if one else "none" for one in found),
            "diagnoses": (await client.count_workflows(_DIAGNOSES % self._lab.folder.name)).count,
            "load before and after": [round(load, 1), round(os.getloadavg()[0], 1)],
        }


_DIAGNOSES = "WorkflowType = 'firsthand.diagnose' AND TaskQueue = '%s'"


def faults(found: dict[str, Any]) -> list[str]:
    count = found["alerts"]
    wanted = {
        "threads": 2,
        "effects": sorted([OTHERS - 1, count - OTHERS - 1]),
        "runs": {"SUCCEEDED": count},
    }
    return [f"{name} is {found[name]}, not {n}" for name, n in wanted.items() if found[name] != n]


def late(found: dict[str, Any]) -> list[str]:
    most = {} if found["killed after the reply"] else {"two threads": THREAD_SECONDS}
    most |= {"answered": REPLY_SECONDS} if found["in one POST"] == found["alerts"] else {}
    times = found["seconds until"]
    return [
        f"{step} after {times.get(step)} s, not within {limit}"
        for step, limit in most.items()
        if times.get(step, limit + 1) > limit
    ]


async def measure(
    address: str, count: int, at_once: int, kill: bool = False, seed: int = 1, seconds: int = 900
) -> dict[str, Any]:
    with Lab(seconds=seconds + 120) as lab:
        return await Outages(lab, address, seed).run(count, at_once, kill, seconds)
