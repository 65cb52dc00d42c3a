"""Turns tool output and logs into rows, and alert payloads into alerts."""

from collections.abc import Callable

from firsthand.core.errors import InputError
from firsthand.parsers.limits import MAX_BYTES, prepared
from firsthand.parsers.load_tools import parse_iostat, parse_mpstat, parse_vmstat
from firsthand.parsers.logs.reader import parse_log
from firsthand.parsers.process_tools import parse_pidstat, parse_ps, parse_top
from firsthand.parsers.result import Parsed
from firsthand.parsers.sockets import parse_ss
from firsthand.parsers.space_tools import parse_df, parse_free

PARSERS: dict[str, Callable[[bytes], Parsed]] = {
    "top": parse_top,
    "pidstat": parse_pidstat,
    "ps": parse_ps,
    "vmstat": parse_vmstat,
    "iostat": parse_iostat,
    "mpstat": parse_mpstat,
    "df": parse_df,
    "free": parse_free,
    "ss": parse_ss,
}


def parse(tool: str, data: bytes | str) -> Parsed:
    """Reads the output of `tool`. Raises InputError if it holds no such report."""
    if tool == "log":
        return parse_log(data)
    if tool not in PARSERS:
        known = ", ".join([*PARSERS, "log", "alerts"])
        raise InputError(f"There is no parser for {tool!r}. Choose one of: {known}.")
    return PARSERS[tool](prepared(data))


__all__ = ["MAX_BYTES", "Parsed", "parse", "parse_log", "prepared"]
