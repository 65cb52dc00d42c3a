import sys
from pathlib import Path

from firsthand.core.errors import InputError


def read(path: Path, limit: int) -> bytes:
    """A file, or stdin for "-". One byte past the limit is read, for the parser to refuse."""
    try:
        if str(path) == "-":
            return sys.stdin.buffer.read(limit + 1)
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None


def signing_key(path: Path) -> bytes:
    """A bad one is refused before anything starts."""
    from firsthand.actions import signing

    key = read(path, 16384)
    signing.sign(key, b"")
    return key
