"""`firsthand parse`."""

import json
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

from firsthand import parsers
from firsthand.cli import batches, files
from firsthand.core.errors import InputError
from firsthand.core.times import read_moment, read_zone
from firsthand.parsers.log_files import LogReader
from firsthand.parsing import parse_alerts


class LogOptions(NamedTuple):
    zone: str | None
    match: str | None
    since: str | None
    until: str | None


def run(tool: str, file: Path, options: LogOptions, as_json: bool, config: Path | None) -> None:
    if tool == "log":
        _log(file, options, as_json)
        return
    if any(options):
        raise InputError("--tz, --match, --since and --until are for `parse log`. Leave them out.")
    if tool == "alerts":
        from firsthand.config.settings import Settings

        parsed = parse_alerts(files.read(file, parsers.MAX_BYTES), Settings.load(config))
    else:
        parsed = parsers.parse(tool, files.read(file, parsers.MAX_BYTES))
    if as_json:
        print(json.dumps(vars(parsed)))
        return
    from firsthand.cli import render

    if parsed.rows:
        render.table(parsed.rows)
    for note in parsed.notes:
        render.warn(note)


def _log(file: Path, options: LogOptions, as_json: bool) -> None:
    zone = read_zone(options.zone) if options.zone else None
    since, until = (
        read_moment(text, zone or UTC) if text else None for text in (options.since, options.until)
    )
    if since and until and since > until:
        raise InputError("--since is later than --until. Swap them.")
    reader = LogReader(options.match, since, until, zone)

    def rows() -> Iterator[batches.Rows]:
        with files.opened(file) as opened:
            yield from reader.read(opened)

    if as_json:
        batches.print_json({"mode": "exact"}, "rows", rows(), lambda: {"notes": reader.notes})
        return
    from firsthand.cli import render

    render.long_table(rows())
    for note in reader.notes:
        render.warn(note)
