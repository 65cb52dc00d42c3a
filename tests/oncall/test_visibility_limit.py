"""On a server that allows 10 visibility calls a second, as Temporal does by default."""

import asyncio
import shlex

import pytest

from firsthand.activities.diagnosis.pruning import PruneInput
from firsthand.temporal.embedded import binary
from firsthand.temporal.store import attributes
from firsthand.workflows.diagnosis.prune import PruneWorkflow
from support.gateway import Gateway, alert, group
from support.office import until
from support.temporal import lean_server


@pytest.fixture
async def gate(lab, tmp_path, monkeypatch):
    program = shlex.quote(str(await binary.ensure()))
    limit = "--dynamic-config-value=frontend.namespaceRPS.visibility=10"
    monkeypatch.setenv("PATH", lab.tool("temporal", f'exec {program} "$@" {limit}'))
    async with lean_server(tmp_path / "server") as server, Gateway(server.address) as gateway:
        await gateway.open()
        await attributes.register(gateway.client)
        await until(lambda: attributes.are_registered(gateway.client))
        yield gateway


async def test_pages_scrapes_resolves_and_pruning_at_once_all_get_their_answers(gate):
    report = await gate.diagnose(alert())
    plain = [{"name": f"Plain{number}", "status": "resolved"} for number in range(200)]

    def many(path, count):
        return asyncio.gather(*(gate.http.get(path) for _ in range(count)))

    index, cards, scrapes, resolves, registered, pruned = await asyncio.gather(
        many("/", 80),
        many("/scorecard", 20),
        many("/metrics", 20),
        gate.http.post("/alerts", json=group(*plain)),
        attributes.are_registered(gate.client),
        gate.client.execute_workflow(
            PruneWorkflow.run, PruneInput(key="k", days=1), id="prune", task_queue=gate.queue
        ),
    )
    assert {page.status_code for page in (*index, *cards)} == {200}
    assert all(report.run in page.text for page in index)
    assert all("firsthand_temporal_up 1" in scrape.text for scrape in scrapes)
    assert (resolves.status_code, registered, pruned.diagnoses) == (202, True, 0)

    async def counted():
        return 'firsthand_incidents{stop="UNKNOWN"} 1.0' in (await gate.http.get("/metrics")).text

    await until(counted)
