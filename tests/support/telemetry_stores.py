"""Stands in for Tempo, Loki and Elasticsearch at the wire, and reads stores as a collector does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from firsthand import Settings
from firsthand.integrations.telemetry.sources import stores


async def load(tables, period, service="front", prometheus=None, **telemetry):
    settings = Settings(telemetry=telemetry, prometheus={"url": prometheus})
    await stores.load(tables, settings, period, service)


class Asked(NamedTuple):
    path: str
    query: dict[str, str]
    body: Any
    headers: Any


class StandIn(ThreadingHTTPServer):
    """`answer` gives for each `Asked` a status, or the JSON or text of a 200."""

    request_queue_size = 64

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.answer, self.asked = f"http://127.0.0.1:{self.server_port}", answer, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has timed out is gone."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        sent = json.loads(body) if self.headers["Content-Type"] == "application/json" else None
        asked = Asked(url.path, dict(parse_qsl(url.query)), sent, self.headers)
        self.server.asked.append(asked)
        answer = self.server.answer(asked)
        text = answer if isinstance(answer, str) else json.dumps(answer)
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
