"""Reads exported traces, logs and metrics."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from firsthand.core.text import normalise, one_line, size
from firsthand.hosts.host import Unavailable
from firsthand.integrations.telemetry.metrics import Metrics
from firsthand.integrations.telemetry.sources import documents
from firsthand.integrations.telemetry.tables import Period, Tables

MOST_BYTES = 8 * 2**30  # in all, with a compressed file counted as ten times its size
_PACKING = 10
# DuckDB's buffers grow with the longest document, so the larger limit is tried only when needed.
_DOCUMENT_BYTES = (16 * 2**20, 256 * 2**20)
_EXPORT = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_FORMATS = "OTLP JSON traces or logs, Jaeger's JSON, or a metrics.json"


def load(tables: Tables, paths: Sequence[str], period: Period | None) -> None:
    """Adds what falls in the period, or with none, everything. Metrics are added whole."""
    try:
        files = list(dict.fromkeys(file for path in paths for file in _files(tables, Path(path))))
        _check_size(files)
        exports = [file for file in files if not _holds_metrics(file)]
        for file in filter(_holds_metrics, files):
            _add_metrics(tables, file)
    except OSError as error:
        raise Unavailable(
            f"{error.filename} can't be read ({error.strerror}); check its path and permissions"
        ) from None
    if exports:
        _add_exports(tables, exports, period)


def _holds_metrics(file: Path) -> bool:
    return f".{file.name.lower()}".endswith(".metrics.json")


def _files(tables: Tables, path: Path) -> list[Path]:
    path = path.expanduser().absolute()
    if not path.is_dir():
        return [path]
    # Hidden files are what macOS and editors leave behind.
    found = sorted(path / name for name in glob.glob("**", root_dir=path, recursive=True))
    files = [file for file in found if _EXPORT.search(file.name) and file.is_file()]
    if not files:
        raise Unavailable(f"{path} has no .json or .jsonl file; give a folder of {_FORMATS}")
    if others := [file.name for file in found if file.is_file() and not _EXPORT.search(file.name)]:
        names = one_line(", ".join(others), 100)
        tables.unread.append(f"in {path}, what is not named .json or .jsonl is unread ({names})")
    return files


def _check_size(files: list[Path]) -> None:
    total = sum(file.stat().st_size * (_PACKING if file.suffix == ".gz" else 1) for file in files)
    if total > MOST_BYTES:
        raise Unavailable(
            f"the files hold about {size(total)}, and the limit is {size(MOST_BYTES)}; "
            "give only those from around the incident"
        )


def _add_metrics(tables: Tables, file: Path) -> None:
    try:
        metrics = Metrics.model_validate_json(normalise(file.read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its text"
        raise Unavailable(
            one_line(f"{file} is wrong at {where}: {first['msg']}")
            + "; a file of that name must hold `start`, `step` and `services`"
        ) from None
    tables.metrics.append(metrics)
    tables.read.append(f"the metrics of {len(metrics.services):,} services from {file.name}")


def _add_exports(tables: Tables, files: list[Path], period: Period | None) -> None:
    counts = _parse(tables, files, period)
    where = files[0].name if len(files) == 1 else f"{len(files):,} files"
    if not (counts.spans or counts.logs or counts.outside or counts.broken or tables.metrics):
        raise Unavailable(f"there are no spans or logs in {where}; give {_FORMATS}")
    counts.describe(tables, where)
    if counts.outside and not (counts.spans or counts.logs):
        tables.unread.append(f"all that is in {where} is from before or after the alert's period")
    if counts.unknown:
        tables.unread.append(f"{counts.unknown:,} documents in {where} hold no spans or logs")


def _parse(tables: Tables, files: list[Path], period: Period | None) -> documents.Counts:
    import duckdb

    names = [glob.escape(str(file)) for file in files]
    for longest in _DOCUMENT_BYTES:
        try:
            return documents.add_files(tables, names, period, longest)
        except duckdb.Error as error:
            reason = str(error).splitlines()[0].partition("Error: ")[2].strip(". ")
            if "maximum_object_size" not in reason:
                raise Unavailable(f"{one_line(reason)}; {_fix(reason, files)}") from None
    named = re.search(r'file "(.*)"', reason)
    raise Unavailable(
        f"{named[1] if named else files[0]} has one document of over {size(_DOCUMENT_BYTES[-1])}; "
        "export it as JSON lines"
    )


def _fix(reason: str, files: list[Path]) -> str:
    if "UTF-" in reason:
        return "save it as UTF-8"
    if "unexpected end" in reason or "unclosed" in reason:
        return "it is cut short, so remove its last line or export it again"
    named = any(str(file) in reason for file in files)
    return f"{'it' if named else one_line(', '.join(map(str, files)), 200)} must hold {_FORMATS}"
