"""A scripted server that speaks OpenAI's chat API on loopback."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()


@dataclass
class Http:
    status: int
    body: str = '{"error": {"message": "scripted"}}'
    headers: dict = field(default_factory=dict)


def completion(content, finish="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    usage = {"prompt_tokens": 70, "completion_tokens": 30, "total_tokens": 100}
    return Http(200, json.dumps({"object": "chat.completion", "choices": [choice], "usage": usage}))


def honest(pack):
    """The answer of a model that sticks to the evidence."""
    best = next((h for h in pack["hypotheses"] if h["verified"]), None)
    key = next(e for e in pack["evidence"] if not best or e["id"] == best["cites"][0])
    return {
        "cause": best["id"] if best else "none",
        "claims": [{"text": key["text"], "cites": [key["id"]], "trust": key["trust"]}],
        "also_possible": [h["id"] for h in pack["hypotheses"] if h is not best],
        "gaps": list(pack["missing"]),
        "new_cause": None,
    }


class ModelServer(ThreadingHTTPServer):
    """Plays `script`, repeating its last entry: an Http, HANG, or a function of the pack."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.keys = [honest], [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = server.script[min(len(server.requests), len(server.script) - 1)]
        server.requests.append(request)
        server.keys.append(self.headers["Idempotency-Key"])
        if reply is HANG:
            server.closing.wait(60)
            return
        if callable(reply):
            reply = reply(json.loads(request["messages"][1]["content"]))
        if isinstance(reply, dict):
            reply = completion(json.dumps(reply))
        body = reply.body.encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
