"""`python -m services.instance STATE` runs every instance that the state lists, a process each.

Each prints its name and its two ports. They read the state again at each request, which is how a
fault reaches them.
"""

import contextvars
import http.client
import json
import os
import queue
import random
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import prometheus_client
import psycopg
import redis
from opentelemetry import propagate
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode

from services.shop import ROUTES, Call
from support.jaeger_exporter import JaegerExporter

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
_CALL_SECONDS, _DATABASE_SECONDS = 4, 1
_INSERT = "INSERT INTO orders (product, email) VALUES (%s, 'ann@example.com')"


class Failed(Exception):
    pass


class Instance(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, file: Path, name: str) -> None:
        self.file, self.name, state = file, name, json.loads(file.read_text())
        own = state["instances"][name]
        self.service = own["service"]
        super().__init__(("127.0.0.1", 0), Handler)
        names = {"name": self.service, "instance.id": name, "version": own["version"]}
        resource = Resource.create({f"service.{key}": value for key, value in names.items()})
        traces = TracerProvider(resource=resource)
        exporter = JaegerExporter(state["jaeger"])
        traces.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=500))
        self.tracer = traces.get_tracer("shop")
        meter = MeterProvider([PrometheusMetricReader()], resource).get_meter("shop")
        self.durations = meter.create_histogram(
            "http.server.request.duration", "s", explicit_bucket_boundaries_advisory=_BUCKETS
        )
        scraped, _ = prometheus_client.start_http_server(0, "127.0.0.1")
        os.write(1, f"{name} {self.server_port} {scraped.server_port}\n".encode())
        self.workers = threading.Semaphore(own["workers"]) if own["workers"] else None
        self.databases, self.idle = state["databases"], queue.SimpleQueue[psycopg.Connection]()
        self.cache = redis.Redis.from_url(
            self.databases["redis"]["url"], socket_timeout=_DATABASE_SECONDS, retry=None
        )

    def serve(self, route: str) -> None:
        state, steps = json.loads(self.file.read_text()), ROUTES[self.service][route]
        faults = [
            fault
            for fault in state["faults"]
            if fault["at"] in (self.service, self.name) and fault["route"] in (None, route)
        ]
        with self.workers or nullcontext():
            seconds = steps.seconds + sum(fault["delay"] for fault in faults)
            time.sleep(seconds * random.uniform(0.8, 1.2))
        for fault in faults:
            if random.random() < fault["failing"]:
                raise Failed(f"can't handle {route}: state {random.randrange(1000)} is invalid")
        if steps.database:
            (self._insert if steps.database == "postgres" else self._count)()
        for call in steps.calls:
            address = random.choice(state["addresses"][call.service])
            if call.manner == "background":
                run = contextvars.copy_context().run
                threading.Thread(target=run, args=(self._try, call, address)).start()
            else:
                (self._try if call.manner == "optional" else self._call)(call, address)

    def _client_span(
        self, name: str, address: str, tags: dict[str, str]
    ) -> AbstractContextManager[Span]:
        host, port = address.split(":")
        attributes: dict[str, Any] = {"server.address": host, "server.port": int(port), **tags}
        return self.tracer.start_as_current_span(name, kind=SpanKind.CLIENT, attributes=attributes)

    def _try(self, call: Call, address: str) -> None:
        with suppress(Failed, OSError, http.client.HTTPException):
            self._call(call, address)

    def _call(self, call: Call, address: str) -> None:
        tags = {"http.request.method": "GET", "url.full": f"http://{address}{call.route}"}
        with self._client_span("GET", address, tags) as span:
            propagate.inject(headers := dict[str, str]())
            connection = http.client.HTTPConnection(address, timeout=_CALL_SECONDS)
            try:
                connection.request("GET", call.route, headers=headers)
                status = connection.getresponse().status
            finally:
                connection.close()
            span.set_attribute("http.response.status_code", status)
            if status != 200:
                raise Failed(f"upstream answered {status}")

    @contextmanager
    def _connection(self) -> Iterator[psycopg.Connection]:
        try:
            connection = self.idle.get_nowait()
        except queue.Empty:
            connection = psycopg.connect(
                self.databases["postgres"]["url"],
                autocommit=True,
                application_name=self.service,
                options=f"-c statement_timeout={2 * _DATABASE_SECONDS}s",
            )
        try:
            yield connection
        finally:
            if not connection.closed:
                self.idle.put(connection)

    def _insert(self) -> None:
        tags = {"db.system.name": "postgresql", "db.namespace": "shop", "db.query.text": _INSERT}
        address = self.databases["postgres"]["address"]
        with self._client_span("INSERT orders", address, tags), self._connection() as connection:
            connection.execute(_INSERT, [random.randint(1, 20)])

    def _count(self) -> None:
        address = self.databases["redis"]["address"]
        with self._client_span("INCRBY", address, {"db.system.name": "redis"}):
            self.cache.incr(f"stock:{random.randint(1, 20)}")


class Handler(BaseHTTPRequestHandler):
    server: Instance

    def do_GET(self) -> None:
        began, status = time.monotonic(), 200
        tags: dict[str, Any] = {"http.request.method": "GET", "http.route": self.path}
        caller = propagate.extract({key.lower(): value for key, value in self.headers.items()})
        name, tracer = f"GET {self.path}", self.server.tracer
        with tracer.start_as_current_span(name, caller, SpanKind.SERVER, tags) as span:
            try:
                self.server.serve(self.path)
            except (
                Failed,
                OSError,
                http.client.HTTPException,
                psycopg.Error,
                redis.RedisError,
            ) as error:
                status = 500
                span.record_exception(error)
                span.set_status(StatusCode.ERROR)
            span.set_attribute("http.response.status_code", status)
        tags["http.response.status_code"] = status
        self.server.durations.record(time.monotonic() - began, tags)
        with suppress(OSError):  # the caller has given up
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def main(file: Path) -> None:
    """Forks after the imports, which take longer than all the rest."""
    seconds = signal.alarm(0)  # the lab's time limit, which a fork doesn't inherit
    for name in json.loads(file.read_text())["instances"]:
        if not os.fork():
            signal.alarm(seconds)
            random.seed()
            Instance(file, name).serve_forever()
    os.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
