"""`firsthand pause` and `firsthand resume`."""

import json
from pathlib import Path

from firsthand.activities.actions import gate
from firsthand.cli import session
from firsthand.config import Settings
from firsthand.core.text import one_line


def run(by: str | None, note: str, as_json: bool, config: Path | None) -> None:
    """With no name, it resumes."""
    reason = session.run(_switch(Settings.load(config), by, note))
    text = reason or "Actions may run."
    print(json.dumps({"paused": reason is not None, "reason": text}) if as_json else text)


async def _switch(settings: Settings, by: str | None, note: str) -> str | None:
    async with session.connect(settings) as connected:
        if by is None:
            await gate.resume(connected.client)
        else:
            await gate.pause(connected.client, one_line(by, 200), one_line(note))
        return await gate.paused(connected.client)
