"""`firsthand parse log`."""

import glob
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from firsthand.cli import batches, files
from firsthand.core.errors import InputError
from firsthand.core.times import read_moment, read_zone
from firsthand.parsers.logs.reader import LogReader
from firsthand.parsers.logs.rotation import is_rotation, pattern_for

ONLY_FOR_LOGS = (
    "--tz, --match, --since, --until, --level, --encoding and --rotated are for `parse log`. "
    "Leave them out."
)


class LogOptions(NamedTuple):
    zone: str | None
    match: str | None
    since: str | None
    until: str | None
    level: str | None
    encoding: str | None
    rotated: bool


def run(file: Path, options: LogOptions, as_json: bool, config: Path | None) -> None:
    zone = read_zone(options.zone) if options.zone else None
    since, until = (
        read_moment(text, zone or UTC) if text else None for text in (options.since, options.until)
    )
    if since and until and since > until:
        raise InputError("--since is later than --until. Swap them.")
    encoding = options.encoding or _configured_encoding(file, config)
    reader = LogReader(
        options.match, since, until, level=options.level, zone=zone, encoding=encoding
    )
    older = _rotated(file, since) if options.rotated or since else []
    paths = [file]
    if options.rotated:
        paths = [path for path in (*older, file) if path.stat().st_size] if older else paths
    elif older:
        reader.notes.append(f"{older[-1]} was written in the window too. Add --rotated to read it.")

    def rows() -> Iterator[batches.Rows]:
        for path in paths or [file]:
            with files.opened(path) as opened:
                yield from reader.read(opened, name=str(path) if len(paths) > 1 else None)

    if as_json:
        batches.print_json({}, "rows", rows(), lambda: {"mode": reader.mode, "notes": reader.notes})
        return
    from firsthand.cli import render

    render.long_table(rows())
    for note in reader.notes:
        render.warn(note)


def _configured_encoding(file: Path, config: Path | None) -> str | None:
    if not config and not Path("firsthand.toml").exists():
        return None  # without loading pydantic, which takes longer than most logs
    from firsthand.config.settings import Settings

    return Settings.load(config).encoding_of(str(file.absolute()))


def _rotated(file: Path, since: datetime | None) -> list[Path]:
    """The oldest first."""
    found = (
        Path(name) for name in glob.glob(pattern_for(str(file))) if is_rotation(name, str(file))
    )
    written = {path: path.stat().st_mtime for path in found if path.is_file() and file.is_file()}
    fresh = [path for path in written if not since or written[path] >= since.timestamp()]
    # Of files with one time, a higher number is older.
    return sorted(fresh, key=lambda path: (written[path], -_number(path), path))


def _number(path: Path) -> int:
    return next((int(s[1:]) for s in path.suffixes if s[1:].isdecimal() and len(s) < 5), 0)
