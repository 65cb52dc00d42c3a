"""Writes that survive a crash."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


@contextmanager
def draft(folder: Path, text: str) -> Iterator[IO[str]]:
    """A whole, synced file under a temporary name, for the caller to link into place."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=folder, prefix=".draft-", delete=False) as file:
        try:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
            yield file
        finally:
            Path(file.name).unlink(missing_ok=True)


def write(path: Path, text: str) -> None:
    with draft(path.parent, text) as file:
        os.replace(file.name, path)
    sync_folder(path.parent)
