"""Adds histories of a walk: `PYTHONPATH=tests python tests/stored/record_walk.py PREFIX`.

As with record.py, use a new prefix, and never replace the files of a release.
"""

import asyncio
import gzip
import json
import sys
import tempfile
from pathlib import Path

from record_actions import histories

from firsthand.temporal.embedded.server import embedded_server
from firsthand.testing import also_installed
from support.gateway import Gateway, alert
from support.graph import NODES, graph

HERE = Path(__file__).parent


async def walk(gateway):
    NODES.update(
        web={"waits_on": ["app", "denied"]},
        app={"waits_on": ["db"]},
        db={"fault": "a lock", "pages": [1, 2]},
    )
    await gateway.diagnose(alert("SiteSlow", labels={"graph_node": "web"}))


async def record(name, scene):
    with tempfile.TemporaryDirectory() as home, also_installed(graph):
        async with (
            embedded_server(Path(home)) as server,
            Gateway(server.address, identity="worker") as gateway,
        ):
            await gateway.open()
            await scene(gateway)
            found = await histories(gateway, skipped=())
    with (HERE / "alerts" / f"{name}.json.gz").open("xb") as file:
        file.write(gzip.compress(json.dumps(found).encode(), mtime=0))


if __name__ == "__main__":
    asyncio.run(record(f"{sys.argv[1]}-walk", walk))
