"""The embedded server as users get it, with one warm worker, and what its runs leave there."""

import asyncio
import os
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowHandle
from temporalio.worker import Worker

from firsthand import FirsthandPlugin, Settings
from firsthand.embedded.server import embedded_server
from speed.bare import Bare, nothing
from speed.measure import Result, Setting

QUEUE, BARE = "firsthand", "bare"


@dataclass
class Station:
    client: Client
    plain: Client  # without the plugin, as is the bare workflow's worker
    settings: Settings

    async def start(self, workflow: Any, given: object) -> WorkflowHandle[Any, Any]:
        name = uuid.uuid4().hex
        return await self.client.start_workflow(workflow, given, id=name, task_queue=QUEUE)

    async def bare(self, stages: list[int]) -> int:
        name = uuid.uuid4().hex
        return await self.plain.execute_workflow(Bare.run, stages, id=name, task_queue=BARE)

    async def events(self, *names: str) -> list[HistoryEvent]:
        handles = map(self.client.get_workflow_handle, names)
        return [event for handle in handles async for event in handle.fetch_history_events()]


def on_station(
    rows: Callable[[Station, Setting], AsyncIterator[Result]], setting: Setting
) -> Iterator[Result]:
    async def run() -> list[Result]:
        settings = Settings()
        plugin = FirsthandPlugin(settings, roles=("diagnosis", "host", "payments"))
        async with embedded_server(setting.folder) as server:
            client = await Client.connect(server.address, plugins=[plugin])
            plain = await Client.connect(server.address)
            async with (
                Worker(client, task_queue=QUEUE),
                Worker(plain, task_queue=BARE, workflows=[Bare], activities=[nothing]),
            ):
                return [row async for row in rows(Station(client, plain, settings), setting)]

    with patch.dict(os.environ, FIRSTHAND_HOME=str(setting.folder), FIRSTHAND_MODEL=""):
        return iter(asyncio.run(run()))


def stages(events: list[HistoryEvent]) -> list[int]:
    """How many activities were scheduled together, each time."""
    scheduled = [event.activity_task_scheduled_event_attributes for event in events]
    by_task = Counter(s.workflow_task_completed_event_id for s in scheduled if s.activity_id)
    return list(by_task.values())
