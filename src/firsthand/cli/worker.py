"""`firsthand worker`."""

from pathlib import Path
from typing import cast

import structlog

from firsthand.cli import session
from firsthand.config import Settings
from firsthand.plugin import FirsthandPlugin, Role


def run(config: Path | None, roles: list[str] | None) -> None:
    settings = Settings.load(config)
    plugin = FirsthandPlugin(settings, roles=cast(list[Role], roles)) if roles else None
    session.run(_serve(settings, plugin))


async def _serve(settings: Settings, plugin: FirsthandPlugin | None) -> None:
    async with session.connect(settings, plugin) as connected:
        with session.interruption() as interrupted:
            async with connected.worker():
                log = (
                    structlog.get_logger().bind(ui=connected.ui)
                    if connected.ui
                    else structlog.get_logger()
                )
                address = connected.client.service_client.config.target_host
                log.info("Worker ready", address=address, task_queue=connected.task_queue)
                await interrupted.wait()
