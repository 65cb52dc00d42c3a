"""Why the embedded server doesn't work, and what to do about it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from firsthand.core.errors import InputError

DATABASE, LOG = "temporal.db", "server.log"

_ROOM = 8 * 2**20  # a start writes about 5 MiB to the write-ahead log
_LOG_END = 2**20
# SQLite's own words, as the server passes them on.
_DAMAGE = re.compile(
    r"database disk image is malformed|file is not a database|malformed database schema"
    r"|no such table: \w+"
)


def disk_is_full(home: Path) -> bool:
    disk = os.statvfs(next(filter(os.path.exists, (home, *home.absolute().parents))))
    return disk.f_bavail * disk.f_frsize < _ROOM or (disk.f_files > 0 and disk.f_favail < 4)


def logged_damage(home: Path) -> str | None:
    found = _DAMAGE.search(_end_of_log(home))
    return found[0] if found else None


def last_error(home: Path) -> str:
    """Its errors wrap their cause, so that comes at the end of a long line."""
    lines = [line for line in _end_of_log(home).splitlines() if line.strip()]
    message = next((line for line in lines if line.startswith("Error: ")), "".join(lines[:1]))
    return (
        message if len(message) <= 200 else "…" + message[-200:].partition(" ")[2]
    ) or "it said nothing"


def _end_of_log(home: Path) -> str:
    with suppress(OSError), (home / LOG).open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_END))
        return log.read(_LOG_END).decode(errors="replace")
    return ""


def damaged(home: Path, how: str) -> InputError:
    return InputError(
        f"The embedded Temporal server's database {home / DATABASE} is damaged ({how}). Stop "
        f"Firsthand, and restore {DATABASE}* from a backup, or move those files away to start "
        "with no runs. Open runs and the pause are then lost, but the ledger, the journal and "
        "the audit still know what was done."
    )


def not_started(home: Path, why: str) -> InputError:
    advice = (
        "That disk has no room, so free some. To diagnose while it is full, set FIRSTHAND_HOME "
        "to a folder elsewhere, such as /dev/shm/firsthand."
        if disk_is_full(home)
        else "To use another server, set TEMPORAL_ADDRESS."
    )
    return InputError(
        f"The embedded Temporal server did not start ({why}). Its log is {home / LOG}. {advice}"
    )
