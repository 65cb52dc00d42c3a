"""`firsthand worker`."""

from pathlib import Path
from typing import cast, get_args

import structlog

from firsthand.cli import session
from firsthand.cli.crew import Crew
from firsthand.config import Settings
from firsthand.plugin import FirsthandPlugin, Role

_ACTING = {"ops", "payments", "agents"}


def run(config: Path | None, roles: list[str] | None) -> None:
    session.run(_serve(config, cast(list[Role], roles or list(get_args(Role)))))


async def _serve(config: Path | None, roles: list[Role]) -> None:
    settings = Settings.load(config)
    # Actions have a queue of their own, so that sharing the diagnoses' one grants nothing.
    reading = [role for role in roles if role not in _ACTING]
    plugin = FirsthandPlugin(settings, roles=reading)
    async with session.connect(settings, plugin) as connected:
        with session.interruption() as interrupted:
            async with Crew(connected, settings, config) as crew:
                said = {"address": connected.client.service_client.config.target_host}
                if reading:
                    await crew.enter_async_context(connected.worker())
                    said["task_queue"] = connected.task_queue
                if _ACTING & set(roles):
                    await crew.serve_own(roles, even_if_named=True)
                    said["actions_task_queue"] = crew.queue
                said |= {"ui": connected.ui} if connected.ui else {}
                structlog.get_logger().info("Worker ready", **said)
                await interrupted.wait()
