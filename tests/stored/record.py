"""Adds histories of today's workflow: `PYTHONPATH=tests python tests/stored/record.py PREFIX`.

Run it when the workflow changes, with a new prefix. Never replace the files of a release: users'
open runs look like them. The host is made up, so nothing of this machine is stored.
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

from firsthand import Alert, Budget, DiagnoseWorkflow, FirsthandPlugin, Settings
from firsthand.diagnosis.capture import CollectorResult
from firsthand.hosts.host import Unavailable
from firsthand.temporal.embedded.server import embedded_server
from support import scenes
from support.linux import COLLECTORS, replace_collectors
from support.model_server import Http, ModelServer, honest
from support.temporal import started

HERE = Path(__file__).parent
CPU = Alert(name="HighCPU", host="web-1", starts_at=scenes.NOW)
CASES = {
    "no-model": ({"alert": CPU}, None),
    "recording": ({"alert": CPU, "recording": "recording-1"}, None),
    "unreachable": ({"alert": Alert(name="HighCPU", host="db-7")}, None),
    "out-of-budget": ({"alert": CPU, "budget": Budget(max_tool_cost=2)}, None),
    "out-of-budget-with-a-cause": ({"alert": CPU, "budget": Budget(max_tool_cost=5)}, None),
    "cancelled": ({"alert": CPU}, None),
    "model-second-try": ({"alert": CPU}, [{"cause": "H9"}, honest]),
    "model-classifies-then-fails": (
        {"alert": CPU.model_copy(update={"name": "Odd"})},
        [{"kind": "cpu"}, Http(401)],
    ),
}


def made_up(capture):
    def collect(host, request):
        host.pause(0.5)
        if not capture or capture.missing:
            raise Unavailable("not installed")
        return CollectorResult(capture.frames(), capture.coverage)

    return collect


async def record(address, name, request):
    plugin = FirsthandPlugin(Settings(host_aliases=["web-1"]))
    async with started(address, plugin, identity="worker", **request) as handle:
        if name == "cancelled":
            while "collect logs" not in (await handle.query(DiagnoseWorkflow.progress)).running:
                await asyncio.sleep(0.02)
            await handle.cancel()
        await handle.result()
    text = (await handle.fetch_history()).to_json()
    return json.loads(
        text, object_hook=lambda item: {k: v for k, v in item.items() if k != "stackTrace"}
    )


async def main(prefix):
    os.chdir(HERE)
    captures = {capture.collector: capture for capture in scenes.hog_scene()}
    replace_collectors({name: made_up(captures.get(name)) for name in COLLECTORS})
    sys.modules["firsthand.activities.diagnosis.collect"].hostname = lambda: "web-1"
    with tempfile.TemporaryDirectory() as home:
        async with embedded_server(Path(home)) as server:
            for name, (request, script) in CASES.items():
                with ModelServer() as model:
                    model.script = script
                    os.environ.update(
                        FIRSTHAND_MODEL="scripted" if script else "", OPENAI_BASE_URL=model.url
                    )
                    history = await record(server.address, name, request)
                with (HERE / "histories" / f"{prefix}-{name}.json").open("x") as file:
                    json.dump(history, file)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
