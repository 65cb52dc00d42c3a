"""`firsthand parse`."""

import json
from pathlib import Path

from firsthand import parsers
from firsthand.cli import files
from firsthand.core.errors import InputError
from firsthand.core.times import read_zone


def run(
    tool: str, file: Path, zone: str | None, match: str | None, as_json: bool, config: Path | None
) -> None:
    if tool != "log" and (zone or match):
        raise InputError("--tz and --match are for `parse log`. Leave them out.")
    data = files.read(file, parsers.MAX_BYTES)
    if tool == "log":
        parsed = parsers.parse_log(
            parsers.prepared(data), read_zone(zone) if zone else None, match=match
        )
    elif tool == "alerts":
        from firsthand.config import Settings

        parsed = parsers.parse_alerts(parsers.prepared(data), Settings.load(config).kinds)
    else:
        parsed = parsers.parse(tool, data)
    if as_json:
        print(json.dumps(vars(parsed)))
        return
    from firsthand.cli import render

    if parsed.rows:
        render.table(parsed.rows)
    for note in parsed.notes:
        render.warn(note)
