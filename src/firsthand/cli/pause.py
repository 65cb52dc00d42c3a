"""`firsthand pause` and `firsthand resume`."""

import json
from pathlib import Path

from temporalio.client import Client

from firsthand.activities.actions import gate
from firsthand.cli import session
from firsthand.core.text import one_line


def run(by: str | None, note: str, as_json: bool, config: Path | None) -> None:
    """With no name, it resumes."""
    reason = session.with_client(config, lambda client: _switch(client, by, note))
    text = reason or "Actions may run."
    print(json.dumps({"paused": reason is not None, "reason": text}) if as_json else text)


async def _switch(client: Client, by: str | None, note: str) -> str | None:
    if by is None:
        await gate.resume(client)
    else:
        await gate.pause(client, one_line(by, 200), one_line(note))
    return await gate.paused(client)
