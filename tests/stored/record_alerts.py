"""Adds histories of incidents: `PYTHONPATH=tests python tests/stored/record_alerts.py PREFIX`.

As with record.py, use a new prefix, and never replace the files of a release.
"""

import asyncio
import gzip
import json
import os
import sys
import tempfile
from pathlib import Path

from record import CPU, made_up
from record_actions import histories

from firsthand.activities.diagnosis.pruning import PruneInput
from firsthand.temporal.embedded.server import embedded_server
from firsthand.workflows.diagnosis.prune import PruneWorkflow
from support import scenes
from support.gateway import PEOPLE, Gateway, alert, resolved
from support.linux import COLLECTORS, replace_collectors
from support.listener import Listener

HERE = Path(__file__).parent


def hog():
    return alert(host="web-1", startsAt=CPU.starts_at.isoformat())


async def incidents(gate):
    """Refused, withdrawn, approved, and left waiting."""
    await gate.diagnose(alert(host="unlisted"))
    [run] = await gate.send(firing := hog())
    await gate.asking(run)
    await gate.send(resolved(firing))
    await gate.result(run)
    [run] = await gate.send(hog())
    await gate.decide(run)
    await gate.result(run)
    await gate.asking(*await gate.send(hog()))
    wanted = PruneInput(key="prune", days=1)
    await gate.client.execute_workflow(PruneWorkflow.run, wanted, id="prune", task_queue=gate.queue)


async def main(prefix):
    captures = {capture.collector: capture for capture in scenes.hog_scene()}
    replace_collectors({name: made_up(captures.get(name)) for name in COLLECTORS})
    with tempfile.TemporaryDirectory() as home, Listener() as listener:
        os.environ.update(listener.environment, FIRSTHAND_HOME=home)
        async with embedded_server(Path(home)) as server, Gateway(server.address, "worker") as gate:
            await gate.open(
                {"actions": [scenes.MadeUpKill()]},
                host_aliases=["web-1"],
                fleet=[{"hosts": "web-1", "via": "local"}],
                serve={"fix": True, "people": PEOPLE},
                notify=listener.settings,
                prometheus={"url": listener.url},
            )
            await incidents(gate)
            found = await histories(gate, skipped=())
    (HERE / "alerts").mkdir(exist_ok=True)
    with gzip.open(HERE / "alerts" / f"{prefix}-incidents.json.gz", "xt") as file:
        json.dump(found, file, separators=(",", ":"))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
