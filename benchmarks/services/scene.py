"""What a fault works on: a fresh shop under traffic, with its own Jaeger and Prometheus."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from services.delay_proxy import DelayProxy
from services.shop import COPIES, DATABASES, FRONT, ROUTES
from support import servers
from support.cli import ROOT, wait_for
from support.examine import table
from support.faults import Lab
from support.stack import Load, Postgres, Redis
from support.stack.jaeger import Jaeger

RATE = 12  # requests a second, shared evenly among the front's routes
_OLD, _NEW = "1.4.2", "1.5.0"


class Scene:
    """A fault calls `start`, may add what is always there, calls `baseline`, and then breaks it."""

    def __init__(self, lab: Lab, baseline_seconds: float) -> None:
        self.lab, self._baseline_seconds = lab, baseline_seconds
        self._file = lab.folder / "state.json"
        self._state: dict[str, Any] = {
            "instances": {},
            "addresses": defaultdict(list),
            "faults": [],
        }

    def start(
        self, *, releases: Sequence[str] = (), proxied: str = "", one_worker: str = ""
    ) -> None:
        """`releases` get an instance of a new version, which has no traffic until `deploy`."""
        self.jaeger, self.postgres, self.redis = (
            Jaeger(self.lab),
            Postgres(self.lab),
            Redis(self.lab),
        )
        self._state["jaeger"] = self.jaeger.collector
        self._state["databases"] = {
            "postgres": {"url": self.postgres.app_dsn, "address": self.postgres.address},
            "redis": {"url": self.redis.url, "address": self.redis.address},
        }
        instances, addresses = self._state["instances"], self._state["addresses"]
        for service in ROUTES:
            versions = [_OLD] * COPIES.get(service, 1) + [_NEW] * (service in releases)
            for number, version in enumerate(versions, 1):
                own = {"service": service, "version": version, "workers": service == one_worker}
                instances[f"{service}-{number}"] = own
        self._start_instances()
        for own in instances.values():
            if own["version"] == _OLD:
                addresses[own["service"]].append(f"127.0.0.1:{own['port']}")
        if proxied:
            self.proxy = self.lab.enter_context(DelayProxy(instances[f"{proxied}-1"]["port"]))
            addresses[proxied] = [self.proxy.address]
        self._save()
        self._start_prometheus()
        self.url = f"http://{addresses[FRONT][0]}"
        for route in list(ROUTES[FRONT]) * 3:  # so that the baseline has no cold start
            servers.get(self.url + route)
        self.load = self.traffic(RATE, *ROUTES[FRONT])
        self.started = time.monotonic()

    def _start_instances(self) -> None:
        (log := self.lab.folder / "shop/error.log").parent.mkdir()
        program = [f"PYTHONPATH={ROOT}/tests:{ROOT}/benchmarks", sys.executable, "-m"]
        command = ["env", *program, "services.instance", self._file]
        self._save()
        said = self.lab.run("sh", "-c", 'exec "$@" 2>"$0"', log, *command).stdout
        for _ in self._state["instances"]:
            name, port, metrics_port = said.readline().split()
            self._state["instances"][name] |= {"port": int(port), "metrics_port": metrics_port}

    def _start_prometheus(self) -> None:
        scraped = [
            {
                "targets": [f"127.0.0.1:{own['metrics_port']}"],
                "labels": {"job": own["service"], "service": own["service"]},
            }
            for own in self._state["instances"].values()
        ]
        jobs = [{"job_name": "shop", "static_configs": scraped}]
        config = {"global": {"scrape_interval": "2s"}, "scrape_configs": jobs}
        self.prometheus = servers.prometheus(self.lab, config)
        up = f"{self.prometheus}/api/v1/query?query=sum(up)"
        wait_for(lambda: f'"{len(scraped)}"]' in servers.get(up), 60)

    def baseline(self, short_by: float = 0) -> None:
        """Waits until the healthy time is over. The fault's onset is when it last returned."""
        time.sleep(max(0, self.started + self._baseline_seconds - short_by - time.monotonic()))
        self.onset = time.monotonic()

    def traffic(self, rate: float, *routes: str) -> Load:
        return Load(self.lab, self.url, routes, rate, timeout=10)

    def inject(
        self, at: str, *, route: str | None = None, delay: float = 0, failing: float = 0
    ) -> None:
        """`at` is a service, or an instance such as payment-2. `failing` is a share of requests."""
        self._state["faults"].append({"at": at, "route": route, "delay": delay, "failing": failing})
        self._save()

    def deploy(self, service: str, **fault: Any) -> None:
        """The new version, with that fault, takes the place of the service's last instance."""
        name = f"{service}-{COPIES.get(service, 1) + 1}"
        port = self._state["instances"][name]["port"]
        self._state["addresses"][service][-1] = f"127.0.0.1:{port}"
        self.inject(name, **fault)

    def config(self, lookback_seconds: float) -> str:
        return "".join(
            [
                f"lookback_minutes = {lookback_seconds / 60:.3f}\n",
                table("prometheus", url=self.prometheus),
                table("telemetry.jaeger", url=self.jaeger.url),
                table(f"postgres.{DATABASES['postgres']}", dsn=self.postgres.dsn),
                table(f"redis.{DATABASES['redis']}", url=self.redis.url),
            ]
        )

    def _save(self) -> None:
        (new := self._file.with_suffix(".new")).write_text(json.dumps(self._state))
        new.replace(self._file)
