"""What every parser's input goes through first."""

from firsthand.core.errors import InputError
from firsthand.core.text import normalise

MAX_BYTES = 128 * 2**20


def prepared(data: bytes | str) -> bytes:
    if len(data) > MAX_BYTES:
        raise InputError(
            f"The input is over {MAX_BYTES // 2**20} MiB. Give a part of it, such as "
            "`tail -c 100M`, or filter a log with --since or --match."
        )
    data = normalise(data.encode(errors="replace") if isinstance(data, str) else bytes(data))
    if not data or data.isspace():
        raise InputError("The input is empty. Check that the command that made it succeeded.")
    return data
