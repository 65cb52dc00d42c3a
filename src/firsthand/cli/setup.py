"""`firsthand setup`."""

import json
from datetime import timedelta
from functools import partial
from pathlib import Path

from temporalio.client import Client
from temporalio.service import RPCError

from firsthand.cli import session
from firsthand.core.errors import InputError
from firsthand.temporal.store import attributes, retention

_NAMES = [key.name for key in attributes.KEYS.values()]


def run(days: int | None, as_json: bool, config: Path | None) -> None:
    kept = session.with_client(config, partial(_set_up, days)) / timedelta(days=1)
    message = f"{', '.join(_NAMES)} are registered. Runs are kept for {kept:g} day(s)."
    print(json.dumps({"search_attributes": _NAMES, "retention_days": kept}) if as_json else message)


async def _set_up(days: int | None, client: Client) -> timedelta:
    try:
        if not await attributes.are_registered(client):
            await attributes.register(client)
        if days:
            await retention.set_to(client, timedelta(days=days))
    except RPCError as error:
        raise InputError(
            f"Temporal refused to change the namespace ({error}). On Temporal Cloud, add "
            f"{', '.join(_NAMES)} as Keyword search attributes in the namespace's settings."
        ) from None
    return await retention.of(client)
