"""A recording is a folder: recording.json, and one NAME.json for each collector's capture.

A neighbour's capture is named NAME@KEY.
"""

from datetime import datetime
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from firsthand.core.alert import Alert
from firsthand.core.errors import InputError, describe
from firsthand.core.text import normalise
from firsthand.core.value import Value
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.targets import Target

FORMAT = 1
MANIFEST = "recording.json"
_MAX_FILE = 2**20


class Manifest(Value):
    format: int = FORMAT
    alert: Alert
    kind: str
    classified_by: str
    at: datetime
    window: Window
    target: Target | None = None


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


def collectors(folder: Path, neighbour: str = "") -> list[str]:
    """The names of its captures of the alert's target, or of the neighbour with that key."""
    names = (path.stem.partition("@") for path in folder.glob("*.json") if path.name != MANIFEST)
    return sorted(name for name, _, key in names if key == neighbour)


def load_capture(folder: Path, name: str, neighbour: str = "") -> Capture:
    path = folder / f"{name}{neighbour and '@'}{neighbour}.json"
    if not path.exists():
        return Capture.failed(name, "not in the recording")
    try:
        return _load(path, Capture).model_copy(update={"collector": name})
    except InputError as error:
        return Capture.failed(name, str(error))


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
