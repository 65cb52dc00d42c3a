"""What every parser's input goes through first."""

from firsthand.core.errors import InputError
from firsthand.core.text import normalise

MAX_BYTES = 128 * 2**20
EMPTY = "The input is empty. Check that the command that made it succeeded."


def check_size(data: bytes | str) -> None:
    if len(data) > MAX_BYTES:
        raise InputError(
            f"The input is over {MAX_BYTES // 2**20} MiB. Give a part of it, such as "
            "`tail -c 100M`, or filter a log with --since or --match."
        )


def prepared(data: bytes | str) -> bytes:
    check_size(data)
    data = normalise(data.encode(errors="replace") if isinstance(data, str) else bytes(data))
    if not data or data.isspace():
        raise InputError(EMPTY)
    return data
