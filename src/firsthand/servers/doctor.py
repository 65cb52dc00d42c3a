"""Tries each configured database for `firsthand doctor`."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from firsthand.config.settings import Settings
from firsthand.core.doctor import DoctorResult
from firsthand.core.redact import redact
from firsthand.hosts.host import Unavailable
from firsthand.io.threads import in_thread
from firsthand.servers.answers import Unanswered
from firsthand.servers.databases import Database

Lacks = Callable[[str, Any, bool], list[str]]


def register(database: Database[Any], lacks: Lacks) -> None:
    """`lacks` connects to a named server, for fixes or not, and gives the grants that it needs."""

    def tried(name: str, server: Any, fix: bool) -> DoctorResult:
        row = f"{database.integration.name}.{name}{' fixes' * fix}"
        try:
            grants = lacks(name, server, fix)
        except (Unavailable, Unanswered) as error:
            key = "fix_dsn" if fix else "address, user and password"
            return DoctorResult(row, "failed", redact(f"{error}; check its {key}"))
        if grants:
            return DoctorResult(row, "limited", f"it needs: {' '.join(grants)}")
        return DoctorResult(row, "ok", f"{database.product} answers, with all the rights needed")

    @database.integration.doctor
    async def check(settings: Settings) -> Iterable[DoctorResult]:
        tries = (
            in_thread(partial(tried, name, server, bool(number)))
            for name, server in database.all(settings).items()
            for number in range(len(server.urls))
        )
        return await asyncio.gather(*map(asyncio.wrap_future, tries))
