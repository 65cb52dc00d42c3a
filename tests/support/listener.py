"""Stands in for Slack and for a user's webhook, at the wire."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Listener(ThreadingHTTPServer):
    """`script` lists, by path, the statuses or Slack errors with which it first answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.taken = {}, []
        self.settings = {"slack_channel": "#ops", "webhook": f"{self.url}/hook"}
        self.environment = {"SLACK_API_BASE": f"{self.url}/api", "SLACK_BOT_TOKEN": "xoxb-test"}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bodies(self, path):
        return [json.loads(body) for place, _, body in self.taken if place == path]

    @property
    def messages(self):
        return self.bodies("/api/chat.postMessage")

    @property
    def events(self):
        return [notice["event"] for notice in self.bodies("/hook")]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        fault = (server.script.get(self.path) or [None]).pop(0)
        if self.path.startswith("/api") and self.headers["Authorization"] != "Bearer xoxb-test":
            fault = "invalid_auth"
        if not fault:
            server.taken.append((self.path, self.headers, body))
        said = {"error": fault} if fault else {"ts": f"1.{len(server.messages):06d}"}
        answer = json.dumps({"ok": not fault} | said).encode()
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Retry-After", "1")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass
