"""An incident's effects. They may come after it has ended, so a marker workflow keeps them."""

from datetime import timedelta

from temporalio.client import Client

from firsthand.actions.fixes import Effects
from firsthand.temporal.store import markers

_LIFE = timedelta(days=30)  # longer than its incident waits for approval


async def write(client: Client, lead: str, effects: Effects) -> None:
    summary = "Lists an incident's effects"
    await markers.keep(client, "firsthand.effects", _id(lead), effects, summary, _LIFE)


async def read(client: Client, lead: str) -> Effects | None:
    return await markers.kept(client, _id(lead), Effects)


def _id(lead: str) -> str:
    return f"firsthand-effects-{lead}"
