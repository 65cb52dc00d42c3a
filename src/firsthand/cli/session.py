"""A command's connection to Temporal, and the worker that it runs meanwhile."""

import asyncio
import hashlib
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from typing import Any, TypeVar

import structlog
from pydantic import ValidationError
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError
from temporalio.worker import Worker

from firsthand.activities.machine import hostname
from firsthand.config import Settings, home
from firsthand.core.errors import InputError
from firsthand.embedded.server import embedded_server
from firsthand.plugin import FirsthandPlugin

T = TypeVar("T")

_CONNECT_SECONDS = 15
UNREADABLE = "The run can't be read. If it was made with a payload codec, use a client that has it."
# With none, a worker starts by hashing every module that is loaded.
BUILD_ID = f"firsthand-{version('firsthand')}"


@dataclass(frozen=True)
class Session:
    client: Client
    task_queue: str
    ui: str | None  # set on the embedded server

    def worker(self) -> Worker:
        # It may hold another command's activity when its own run ends, so it lets that finish.
        return Worker(
            self.client,
            task_queue=self.task_queue,
            build_id=BUILD_ID,
            graceful_shutdown_timeout=timedelta(seconds=20),
        )


@asynccontextmanager
async def connect(
    settings: Settings, plugin: FirsthandPlugin | None = None
) -> AsyncIterator[Session]:
    plugin = plugin or FirsthandPlugin(settings)
    try:
        options = ClientConfig.load_client_connect_config()
    except (RuntimeError, OSError) as error:
        raise InputError(f"Temporal's settings can't be read: {error}") from None
    async with AsyncExitStack() as stack:
        ui = None
        if "target_host" not in options:
            server = await stack.enter_async_context(embedded_server(home()))
            options, ui = {"target_host": server.address}, server.ui
        options["plugins"] = [*options.get("plugins", []), plugin]
        address = options["target_host"]
        runtime = Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="off")))
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                client = await Client.connect(**options, runtime=runtime)
                await client.workflow_service.describe_namespace(
                    DescribeNamespaceRequest(namespace=client.namespace)
                )
        except (RuntimeError, ValueError, TimeoutError, RPCError) as error:
            raise InputError(
                f"Can't use Temporal at {address} ({str(error)[:200] or 'no answer'}). Check "
                "TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, or unset them to use the embedded server."
            ) from None
        try:
            yield Session(client, task_queue(settings), ui)
        except RPCError as error:
            raise InputError(
                f"Temporal at {address} failed a call: {error}. `firsthand runs` lists what was "
                "started."
            ) from None
        except ValidationError as error:
            if error.errors()[0]["type"] != "json_invalid":
                raise
            raise InputError(UNREADABLE) from None


def task_queue(settings: Settings) -> str:
    """Workers share a queue only if any of them would give the same answer."""
    model = [os.environ.get(name) for name in ("FIRSTHAND_MODEL", "OPENAI_BASE_URL")]
    identity = repr(
        [os.getuid(), str(home()), settings.model_dump_json(exclude_defaults=True), model]
    )
    return (
        settings.task_queue
        or f"firsthand-{hostname()}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    )


@contextmanager
def interruption() -> Iterator[asyncio.Event]:
    """The first Ctrl-C or SIGTERM sets the event; a second ends the process."""
    event, loop = asyncio.Event(), asyncio.get_running_loop()
    numbers = (signal.SIGINT, signal.SIGTERM)
    for number in numbers:
        loop.add_signal_handler(number, lambda: os._exit(130) if event.is_set() else event.set())
    try:
        yield event
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


def run(command: Coroutine[Any, Any, T]) -> T:
    structlog.configure(
        processors=[structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0)],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    # A failed activity is in the report, with its reason and without a traceback.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    return asyncio.run(command)
