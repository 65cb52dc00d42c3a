"""A model that follows a script, behind OpenAI's chat API on loopback."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from unittest import mock

from firsthand.agents.evidence import Call
from firsthand.agents.findings import Finding

Move = Call | tuple[str, str] | str | int
Review = Sequence[Finding] | str | int
View = dict[str, Any]


class ScriptedModel(ExitStack):
    """Inside `with`, plugins that are made and commands that are started use it as their model.

    The planner makes `moves` in turn, and then repeats the last. Each is a `Call`, a tool's name
    with raw argument text, prose, an HTTP status, or a function that makes one of those from the
    JSON that the planner is shown. Critics give `reviews` in the same way, each a list of findings.
    With `tool_calls=False` it is a server that has only JSON answers.
    """

    def __init__(
        self,
        *moves: Move | Callable[[View], Move],
        reviews: Sequence[Review | Callable[[View], Review]] = ((),),
        tool_calls: bool = True,
    ) -> None:
        super().__init__()
        self.moves, self.reviews = list(moves), list(reviews)
        self.tool_calls = tool_calls
        self.requests: list[dict[str, Any]] = []  # each as it was sent
        self.plans: list[View] = []  # what the planner was shown
        self.critiques: list[View] = []  # what critics were shown
        self._errors: list[Exception] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, reply = model._answer(request)
                body = json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: Any) -> None:
                return

        self.callback(self._raise_errors)
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}/v1"
        own = {"FIRSTHAND_MODEL": "scripted", "OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "none"}
        self.enter_context(mock.patch.dict(os.environ, own))
        return self

    def _raise_errors(self) -> None:
        """A script's own mistake must fail the test, and not pass for a model that is down."""
        if self._errors:
            raise self._errors[0]

    def _answer(self, request: dict[str, Any]) -> tuple[int, object]:
        self.requests.append(request)
        if "tools" in request and not self.tool_calls:
            return 400, {"error": {"message": "This server has no tools."}}
        view = _view(request)
        planning = "tools" in request or "recent_steps" in view
        script: Sequence[Any] = self.moves if planning else self.reviews
        try:
            with self._lock:
                seen = self.plans if planning else self.critiques
                seen.append(view)
                entry = script[min(len(seen), len(script)) - 1]
            entry = entry(view) if callable(entry) else entry
            if isinstance(entry, int):
                return entry, {"error": {"message": "A scripted failure."}}
            message = _move(entry, request) if planning else _review(entry)
        except Exception as error:
            self._errors.append(error)
            return 418, {"error": {"message": "The script raised an exception."}}
        sent, said = len(json.dumps(request, ensure_ascii=False)) // 4, len(str(message)) // 4
        finish = "tool_calls" if "tool_calls" in message else "stop"
        return 200, {
            "id": f"scripted-{len(self.requests)}",
            "object": "chat.completion",
            "created": 0,
            "model": "scripted",
            "choices": [
                {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}
            ],
            "usage": {
                "prompt_tokens": sent,
                "completion_tokens": said,
                "total_tokens": sent + said,
            },
        }


def _view(request: dict[str, Any]) -> View:
    """Another framework's last message need not be JSON."""
    text = request["messages"][-1].get("content")
    try:
        view = json.loads(text)
    except (ValueError, TypeError):
        view = None
    return view if isinstance(view, dict) else {"text": text}


def _move(move: Call | tuple[str, str] | str, request: dict[str, Any]) -> dict[str, Any]:
    if isinstance(move, str):
        return {"content": move}
    name, args = (move.tool, json.dumps(move.args)) if isinstance(move, Call) else move
    if "tools" not in request:
        return {"content": f'{{"tool": {json.dumps(name)}, "arguments": {args}}}'}
    function = {"name": name, "arguments": args}
    call = {"id": f"call-{len(request['messages'])}", "type": "function", "function": function}
    return {"content": None, "tool_calls": [call]}


def _review(review: Sequence[Finding] | str) -> dict[str, Any]:
    if isinstance(review, str):
        return {"content": review}
    fields = {"category", "severity", "message", "evidence"}
    return {"content": json.dumps({"findings": [one.model_dump(include=fields) for one in review]})}
