"""Alert storms. In the part `kills`, each alert comes three times while processes are killed."""

import argparse
import asyncio
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx2
from temporalio.client import Client

import storm_outages
from firsthand import FirsthandPlugin, Settings
from firsthand.oncall.occurrences import INCIDENT
from firsthand.temporal.embedded.server import embedded_server
from firsthand.temporal.records import listing
from support.faults import Lab
from support.gateway import Daemon, alert, group
from support.servers import Sshd, free_port

NAMES = ("HighCPU", "HighMemory", "DiskFull", "TooManyOpenFiles", "NetworkErrors", "HighLoad")
HOSTS, GROUP, SENDERS = 10, 10, 3
GROWTH = 1.15  # of a process's memory, from the storm's middle to its end, that counts as flat
# The first outage's alerts, the most in one POST, and whether `serve` is killed after its reply.
OUTAGES = {
    "merge": (300, 305, False),
    "trickle": (300, 10, False),
    "flood": (2995, 3000, True),
}


class Storm:
    def __init__(self, lab: Lab, address: str, alerts: int, reachable: float, seed: int) -> None:
        self._lab, self._address, self._count = lab, address, alerts
        self._random, self._port = random.Random(seed), free_port()
        self._sshd = Sshd(lab)
        self._config = lab.folder / "firsthand.toml"
        self._config.write_text(
            f"task_queue = 'storm'\nfleet = [{{hosts = 'web-*'}}]\n{self._sshd.toml}"
        )
        self._alerts = [self._alert(number, reachable) for number in range(alerts)]
        self._daemons: dict[str, Daemon] = {}
        self._started: list[Daemon] = []
        self._memory: dict[str, list[tuple[float, float]]] = {"gateway": [], "worker 2": []}
        self._delivered = self._retries = 0

    def _alert(self, number: int, reachable: float) -> dict[str, Any]:
        host = f"{'web' if self._random.random() < reachable else 'unlisted'}-{number % HOSTS}"
        fired = datetime.now(UTC) - timedelta(seconds=self._random.uniform(0, 120))
        return alert(self._random.choice(NAMES), host, startsAt=fired.isoformat())

    def _start(self, name: str) -> None:
        command = ["worker", "--role", "diagnosis", "--role", "host", "--json"]
        if name == "gateway":
            command = ["serve", "--no-worker", "--port", str(self._port)]
        log = self._lab.folder / f"{len(self._started)}.log"
        self._daemons[name] = Daemon(
            self._lab, log, *command, "--config", self._config, TEMPORAL_ADDRESS=self._address
        )
        self._started.append(self._daemons[name])

    def _kill(self, name: str) -> None:
        self._daemons[name].kill()
        self._start(name)

    async def _send(self, http: httpx2.AsyncClient) -> None:
        """As Alertmanager does: in groups of its own, and again after a 5xx or no answer."""
        alerts = self._random.sample(self._alerts, self._count)
        for start in range(0, self._count, GROUP):
            while True:
                with suppress(httpx2.TransportError):
                    answer = await http.post("/alerts", json=group(*alerts[start : start + GROUP]))
                    if answer.status_code < 500:
                        answer.raise_for_status()
                        break
                self._retries += 1
                await asyncio.sleep(0.5)
            self._delivered += len(alerts[start : start + GROUP])

    async def _watch(self, client: Client) -> None:
        doomed, ended = {"gateway", "worker 1"}, 0
        query = f"WorkflowType = '{INCIDENT}' AND ExecutionStatus != 'Running'"
        while ended < self._count or self._delivered < SENDERS * self._count:
            await asyncio.sleep(0.25)
            ended = (await client.count_workflows(query)).count
            progress = {"gateway": self._delivered / SENDERS / self._count}
            progress["worker 1"] = progress["worker 2"] = ended / self._count
            for name in [name for name in doomed if progress[name] >= 0.4]:
                doomed.remove(name)
                self._kill(name)
            for name, samples in self._memory.items():
                pages = Path(f"/proc/{self._daemons[name].process.pid}/statm").read_text().split()
                samples.append((progress[name], int(pages[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20))

    async def run(self, seconds: float) -> dict[str, Any]:
        namespace = os.environ.get("TEMPORAL_NAMESPACE", "default")
        client = await Client.connect(
            self._address, namespace=namespace, plugins=[FirsthandPlugin(Settings())]
        )
        for name in ("gateway", "worker 1", "worker 2"):
            self._start(name)
        for daemon in self._started:
            await asyncio.to_thread(daemon.ready)
        began, url = time.monotonic(), f"http://127.0.0.1:{self._port}"
        async with httpx2.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await asyncio.gather(
                        self._watch(client), *(self._send(http) for _ in range(SENDERS))
                    )
        took = time.monotonic() - began
        rows = await listing.latest(client, 10 * self._count)
        return {
            "alerts": self._count,
            "deliveries": self._delivered,
            "requests sent again": self._retries,
            "processes killed": len(self._started) - 3,
            "runs": len(rows),
            "executions": (await client.count_workflows(f"WorkflowType = '{INCIDENT}'")).count,
            "open": sum(row["open"] for row in rows),
            "stops": Counter(row["status"] for row in rows),
            "causes": [row["reason"] for row in rows if row["status"] == "SUCCEEDED"][:5],
            "not collected": sum(row["reason"].startswith("Nothing was") for row in rows),
            "unlisted": sum("unlisted" in one["labels"]["instance"] for one in self._alerts),
            "SSH logins": self._sshd.logins,
            "seconds": round(took),
            "peak MiB by quarter": {name: _peaks(found) for name, found in self._memory.items()},
        }


def _peaks(samples: list[tuple[float, float]]) -> list[int]:
    """Up to the end of each quarter of that process's work."""
    return [
        round(max((m for done, m in samples if done <= q / 4), default=0)) for q in (1, 2, 3, 4)
    ]


def faults(found: dict[str, Any]) -> list[str]:
    wanted = {
        "deliveries": SENDERS * found["alerts"],
        "processes killed": 2,
        "runs": found["alerts"],
        "executions": found["alerts"],
        "open": 0,
        "not collected": found["unlisted"],
    }
    missed = [f"{name} is {found[name]}, not {n}" for name, n in wanted.items() if found[name] != n]
    peaks = found["peak MiB by quarter"]
    return missed + [
        f"{name} grew: {mib}" for name, mib in peaks.items() if mib[3] > GROWTH * mib[1]
    ]


async def measure(
    address: str, alerts: int, reachable: float, seed: int, seconds: int
) -> dict[str, Any]:
    with Lab(seconds=seconds + 120) as lab:
        return await Storm(lab, address, alerts, reachable, seed).run(seconds)


async def _part(name: str, address: str, given: argparse.Namespace) -> list[str]:
    if name == "kills":
        found = await measure(address, given.alerts, given.reachable, given.seed, 3000)
        missed = faults(found)
    else:
        found = await storm_outages.measure(address, *OUTAGES[name], seed=given.seed)
        missed = storm_outages.faults(found) + storm_outages.late(found)
    print(name, json.dumps(found, indent=1), *missed, sep="\n", flush=True)
    return missed


async def main() -> int:
    parts = [*OUTAGES, "kills"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="by default, all")
    parser.add_argument("--alerts", type=int, default=1000, help="of the part `kills`")
    parser.add_argument("--reachable", type=float, default=1, help="the share about allowed hosts")
    parser.add_argument("--seed", type=int, default=1)
    given, missed = parser.parse_args(), []
    for name in [n for n in os.environ if n.startswith(("TEMPORAL_", "FIRSTHAND_"))]:
        del os.environ[name]
    for part in given.part or parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(FIRSTHAND_HOME=folder, TEMPORAL_CONFIG_FILE=f"{folder}/none.toml")
            async with embedded_server(Path(folder)) as server:
                missed += await _part(part, server.address, given)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
