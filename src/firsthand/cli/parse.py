"""`firsthand parse`, for all but logs."""

import json
from pathlib import Path

from firsthand import parsers
from firsthand.cli import files
from firsthand.parsing import parse_alerts


def run(tool: str, file: Path, as_json: bool, config: Path | None) -> None:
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
