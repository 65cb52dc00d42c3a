"""The smallest real worker, and all that embedding takes: connect, add the plugin, run."""

import asyncio

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

from firsthand import FirsthandPlugin


async def main() -> None:
    options = ClientConfig.load_client_connect_config()
    options.setdefault("target_host", "localhost:7233")
    client = await Client.connect(**options, plugins=[FirsthandPlugin()])
    # Your own workflows= and activities= go here as they always did.
    await Worker(client, task_queue="firsthand").run()


if __name__ == "__main__":
    asyncio.run(main())
