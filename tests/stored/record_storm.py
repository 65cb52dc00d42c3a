"""Adds histories of a storm: `PYTHONPATH=tests python tests/stored/record_storm.py PREFIX`.

As with record.py, use a new prefix, and never replace the files of a release.
"""

import asyncio
import sys

from record_walk import record

from support.gateway import alert, resolved
from support.graph import NODES


async def storm(gateway):
    """A lead, an effect that shares its diagnosis, one that makes its own, and their resolves."""
    NODES.update(web={"waits_on": ["db"]}, db={"fault": "a lock"})
    web = alert("SiteSlow", labels={"graph_node": "web"})
    sent = [web, web | {"fingerprint": "other"}, alert("DbSlow", labels={"graph_node": "db"})]
    reports = [await gateway.result(run) for run in await gateway.send(*sent)]
    memo = await (await gateway.handle(reports[0].run).describe()).memo_value("firsthand")
    await gateway.send(*map(resolved, sent))
    await gateway.client.get_workflow_handle(memo["outage"]).result()


if __name__ == "__main__":
    asyncio.run(record(f"{sys.argv[1]}-storm", storm))
