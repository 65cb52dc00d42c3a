import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from firsthand.core.errors import InputError


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file, or stdin for "-"."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None


def read(path: Path, limit: int) -> bytes:
    """One byte past the limit is read, for the parser to refuse."""
    with opened(path) as file:
        return file.read(limit + 1)


def signing_key(path: Path) -> bytes:
    """A bad one is refused before anything starts."""
    from firsthand.actions import signing

    key = read(path, 16384)
    signing.sign(key, b"")
    return key
