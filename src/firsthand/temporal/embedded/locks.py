"""File locks that can be waited for without blocking the event loop."""

import asyncio
import fcntl
from typing import IO


def try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def lock(file: IO[str], mode: int) -> None:
    while not try_lock(file, mode):
        await asyncio.sleep(0.02)
