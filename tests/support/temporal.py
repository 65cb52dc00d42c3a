import os
import shlex
import uuid
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from temporalio.client import Client
from temporalio.worker import Worker

from firsthand import Alert, DiagnoseRequest, DiagnoseWorkflow, FirsthandPlugin
from firsthand.temporal.embedded import binary
from firsthand.temporal.embedded.server import embedded_server

_LEAN = (
    # Nearly every test has a task queue of its own.
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    "metrics.breakdownByBuildID=false",
    "metrics.breakdownByPartition=false",
    "metrics.breakdownByTaskQueue=false",
    "system.forceSearchAttributesCacheRefreshOnRead=false",
    # The deletion of a run waits for these, which are 30 s by default.
    'history.transferProcessorUpdateAckInterval="1s"',
    'history.visibilityProcessorUpdateAckInterval="1s"',
)


@asynccontextmanager
async def lean_server(home):
    """The embedded server, without fsync and other work that a run can't see."""
    flags = ["--sqlite-pragma=synchronous=OFF"]
    flags += [f"--dynamic-config-value={setting}" for setting in _LEAN]
    program = shlex.quote(str(await binary.ensure()))
    script = home / "bin/temporal"
    script.parent.mkdir(parents=True)
    script.write_text(f'#!/bin/sh\nexec {program} "$@" {shlex.join(flags)}\n')
    script.chmod(0o755)
    async with AsyncExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", str(script.parent), prepend=os.pathsep)
            server = await stack.enter_async_context(embedded_server(home, labelled=False))
        yield server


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
