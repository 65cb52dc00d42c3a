"""Bytes to text, and values to words."""

import codecs
import re

_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*\x07|[(][A-Z])")
_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def is_wide(data: bytes) -> bool:
    return data[:2] in _MARKS


def normalise(data: bytes) -> bytes:
    """Text as terminals and editors save it, with plain line ends and no marks or colours."""
    if is_wide(data):
        data = data.decode("utf-16", errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\0" in data:  # what a crash or a truncation leaves in a log
        data = data.replace(b"\0", b"")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\xc2" in data:  # no-break spaces, from a web page or a chat
        data = data.replace(b"\xc2\xa0", b" ")
    return _ESCAPES.sub(b"", data) if b"\x1b" in data else data


def one_line(text: str, limit: int = 400) -> str:
    """Outside text made safe to show: one line, no control characters, bounded."""
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def markdown(text: str, limit: int = 150) -> str:
    """Outside text that stays text where Markdown is rendered."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", one_line(text, limit))


def size(count: float) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
    power = min(len(units) - 1, max(0, int(abs(count)).bit_length() - 1) // 10)
    return f"{count / 1024**power:.{1 if power else 0}f} {units[power]}"


def percent(share: float) -> str:
    return f"{share * 100:.0f}%"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def words_of(text: str) -> str:
    """NodeCPUHigh_5m becomes "node cpu high 5 m"."""
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=[A-Za-z])", " ", text
    )
    spaced = re.sub(r"(?<=[A-Z]{2})(?=(?:Is|In|On|Up)(?![a-z]))", " ", spaced)
    if not spaced.isascii():  # Chinese has no spaces around a Latin word
        spaced = re.sub(r"[\u3400-\u9fff]+", r" \g<0> ", spaced)
    return " ".join(re.split(r"[\W_]+", spaced.lower())).strip()
