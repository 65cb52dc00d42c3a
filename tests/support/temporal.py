import uuid
from contextlib import asynccontextmanager

from temporalio.client import Client
from temporalio.worker import Worker

from firsthand import Alert, DiagnoseRequest, DiagnoseWorkflow, FirsthandPlugin


@asynccontextmanager
async def started(address, plugin=None, identity=None, **request):
    """A diagnosis with a worker of its own, in this process."""
    client = await Client.connect(address, plugins=[plugin or FirsthandPlugin()], identity=identity)
    name = uuid.uuid4().hex
    request.setdefault("alert", Alert(name="HighCPU", host="localhost"))
    async with Worker(client, task_queue=name):
        yield await client.start_workflow(
            DiagnoseWorkflow.run, DiagnoseRequest(**request), id=name, task_queue=name
        )


async def diagnose(address, plugin=None, **request):
    async with started(address, plugin, **request) as handle:
        return await handle.result()
