"""A recording is a folder: recording.json, and one NAME.json for each collector's capture."""

from datetime import datetime
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from firsthand.core.alert import Alert, Kind
from firsthand.core.errors import InputError, describe
from firsthand.core.text import normalise
from firsthand.core.value import Value
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.evidence import Window

FORMAT = 1
MANIFEST = "recording.json"
_MAX_FILE = 2**20


class Manifest(Value):
    format: int = FORMAT
    alert: Alert
    kind: Kind
    classified_by: str
    at: datetime
    window: Window


Stored = TypeVar("Stored", Manifest, Capture)


def check_is_free(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        taken = any(folder.iterdir())
    except OSError as error:
        raise InputError(
            f"Can't record to {folder}: {error.strerror}. Name another folder."
        ) from None
    if taken:
        raise InputError(f"{folder} is not empty. Record to a new folder, so that nothing is lost.")


def save(folder: Path, manifest: Manifest, captures: list[Capture]) -> None:
    for capture in captures:
        (folder / f"{capture.collector}.json").write_text(
            capture.model_dump_json(indent=1), "utf-8"
        )
    # Last, so that a folder with a manifest is whole.
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1), "utf-8")


def load_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is no recording: it has no {MANIFEST}. Make one with --record.")
    return _load(folder / MANIFEST, Manifest)


def collectors(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.json") if path.name != MANIFEST)


def load_capture(folder: Path, collector: str) -> Capture:
    path = folder / f"{collector}.json"
    try:
        return (
            _load(path, Capture)
            if path.exists()
            else Capture.failed(collector, "not in the recording")
        )
    except InputError as error:
        return Capture.failed(collector, str(error))


def _load(path: Path, model: type[Stored]) -> Stored:
    try:
        with path.open("rb") as file:
            value = model.model_validate_json(normalise(file.read(_MAX_FILE)))
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except ValidationError as error:
        raise InputError(f"{path} is damaged ({describe(error)}). Record it again.") from None
    if value.format > FORMAT:
        raise InputError(
            f"{path} has format {value.format}, from a later release. Upgrade Firsthand."
        )
    return value
