"""Records of what changed or is planned: deploys, package logs, crontabs and systemd's units."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any, NamedTuple
from urllib.parse import unquote

from cronsim import CronSim, CronSimError

from firsthand.core.times import read_time

_DEPLOY_TIME = ("time", "timestamp", "ts", "at", "deployed_at", "date")
_DEPLOY_NAME = ("service", "name", "app", "unit", "command")
_RECORD_START = re.compile(r"[^\s,\[\]]")
_RECORD_LENGTHS = (2**10, 2**17)  # characters: the usual, and the most
_DECODER = json.JSONDecoder()
_PACKAGE_LINES = [
    r"(?m)^(?P<at>[\d-]{10} [\d:]{8}) (?:install|upgrade) "
    r"(?P<name>[^\s:]+)\S* \S+ (?P<version>\S+)",
    r"(?m)^(?P<at>\S+) \w+ (?:Installed|Upgrade|Downgrade): (?P<name>\S+)-(?P<version>[^\s-]+-\S+)",
    r"(?m)^\[(?P<at>\S+)\] \[ALPM\] \w+(?:lled|graded) "
    r"(?P<name>\S+) \((?:.* -> )?(?P<version>\S+)\)",
]  # dpkg, dnf, pacman
_CRON_NAMES = {
    "@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}  # fmt: skip


class Release(NamedTuple):
    time: datetime
    name: str
    version: str | None
    host: str | None = None


def deploys(text: str, zone: tzinfo) -> tuple[list[Release], list[int]]:
    """The records in JSON Lines or a JSON array, and the lines on which something else begins."""
    found, unread = [], []
    for number, given in _json_records(text):
        try:
            record = {key.lower(): value for key, value in given.items() if value}
            time = read_time(next(record[key] for key in _DEPLOY_TIME if key in record), zone)
            name = next(str(record[key]) for key in _DEPLOY_NAME if key in record)
            assert time
        except (ValueError, AttributeError, StopIteration, AssertionError):
            unread.append(number)
            continue
        version, host = (str(record[k]) if k in record else None for k in ("version", "host"))
        found.append(Release(time, name, version, host))
    return found, list(dict.fromkeys(unread))


def _json_records(text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line, or None for a line that holds none.

    An array is read by its items, since only the end of a long file is given.
    """
    at, counted, number = 0, 0, 1
    while start := _RECORD_START.search(text, at):
        at = start.start()
        number, counted = number + text.count("\n", counted, at), at
        value, end = _json_value(text, at)
        if text[at] != "#":
            yield number, value
        at = end


def _json_value(text: str, at: int) -> tuple[Any, int]:
    # In slices, because each error would count all the lines before it.
    for length in _RECORD_LENGTHS:
        with suppress(ValueError, RecursionError):
            value, used = _DECODER.raw_decode(text[at : at + length])
            return value, at + used
    return None, text.find("\n", at) + 1 or len(text)


def package_changes(text: str, zone: tzinfo) -> list[Release]:
    found = []
    for pattern in _PACKAGE_LINES:
        for match in re.finditer(pattern, text):
            try:
                time = read_time(match["at"], zone)
            except ValueError:
                continue
            found += [Release(time, match["name"], match["version"])] if time else []
    return found


def crontab(text: str, with_user: bool) -> list[tuple[str, str]]:
    """(schedule, command) for each job. System crontabs name a user between the two."""
    jobs = []
    for line in text.splitlines():
        first, *rest = line.split(None, 1) or [""]
        words = " ".join([_CRON_NAMES.get(first, first), *rest]).split(None, 5 + with_user)
        if len(words) == 6 + with_user and re.match(r"[\d*]", words[0]):
            jobs.append((" ".join(words[:5]), words[-1].strip()))
    return jobs


def last_due(schedule: str, before: float, zone: tzinfo) -> float | None:
    """When a cron schedule last fired. None if it never has, or is no schedule."""
    try:
        start = datetime.fromtimestamp(before + 1, zone)
        return next(CronSim(_CRON_NAMES.get(schedule, schedule), start, reverse=True)).timestamp()
    except (CronSimError, StopIteration):
        return None


def systemd_units(text: str) -> list[dict[str, str]]:
    """The output of `systemctl show`: a block of KEY=VALUE lines for each unit."""
    blocks = (dict(re.findall(r"(?m)^(\w+)=(.*)$", block)) for block in text.split("\n\n"))
    return [block for block in blocks if "Id" in block]


def unit_names(listed: str) -> tuple[str, ...]:
    """A list from `systemctl show`, which quotes a name with an escape. Each is also unescaped."""
    names = [n[1:-1].replace("\\\\", "\\") if n.startswith('"') else n for n in listed.split()]
    plain = (unquote(name.replace("\\x", "%")) for name in names)
    return tuple(dict.fromkeys([*names, *plain]))


def systemd_time(value: str | None) -> datetime | None:
    """A time as systemctl prints it with TZ=UTC: "Fri 2026-01-02 03:04:05 UTC"."""
    match = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?= UTC)", value or "")
    return read_time(match[0]) if match else None


def bare(command: str) -> str:
    """A crontab's first command, without its redirections."""
    return re.split(r" *(?:\d?>|<|\||;|&)", command)[0]
