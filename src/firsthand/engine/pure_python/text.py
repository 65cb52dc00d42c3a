import re

from firsthand.engine.plan import Data

LONGEST_RECORD = 16 * 2**20
WORD = re.compile(rb"[^ \t]+")


def lines(data: Data) -> list[bytes]:
    return [line for line in bytes(data).split(b"\n") if line.strip(b" \t")]
