import re

WORD = re.compile(rb"[^ \t]+")


def lines(data: bytes) -> list[bytes]:
    return [line for line in data.split(b"\n") if line.strip(b" \t")]
