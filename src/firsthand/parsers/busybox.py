"""Makes one word of each cell in BusyBox's ps and top, whose cells may touch or hold a space."""

import re
from functools import partial

from firsthand.engine.plan import Data

_PS_LABELS = {
    "PID", "PPID", "PGID", "SID", "USER", "RUSER", "GROUP", "RGROUP", "NI", "TT", "TIME", "ELAPSED",
    "VSZ", "RSS", "STAT", "COMMAND",
}  # fmt: skip
_TOP_HEADER = re.compile(r"\s*PID +PPID +USER +STAT +VSZ +%VSZ( +CPU)? +%CPU +COMMAND\s*")
_MAX_PID = 2**22

# A cell that is one wider than its column takes the space after it. Two wider, it gets one back.
_WIDE_ID = re.compile(rb"(?!\d{7} )\d{6}(?=\S)")
_WIDE_TIME = re.compile(rb"\d{4}:\d\d(?=[^\s:])")
_TOUCHING = {**dict.fromkeys(("PID", "PPID", "PGID", "SID"), _WIDE_ID), "TIME": _WIDE_TIME}

_PERCENT = rb"\d{1,9}(?:[.,]\d|%)"
_TOP_START = (
    rb"(?m)^(?P<ids> *\d{1,14}(?: +\d{1,7})?) +(?P<user>\S+) +(?P<state>[A-Za-z](?: [<N]|\S*)) +"
    rb"(?P<size>[\d.]{1,6}[mgtp]|\d{1,5}) *(?P<share>" + _PERCENT + rb")"
)
_TOP_END = rb"(?: +|(?=100[.,]0 ))(?P<cpu>" + _PERCENT + rb")(?= )"
_TOP_ROW = re.compile(_TOP_START + _TOP_END)
_TOP_ROW_WITH_CORE = re.compile(_TOP_START + rb" +(?P<core>\d{1,10})" + _TOP_END)


def relabel_top(header: str) -> str:
    """Older versions call the virtual size's share %MEM."""
    return re.sub(r"(STAT +VSZ +)%MEM", r"\1%VSZ", header)


def top_rows(header: str, body: Data) -> Data:
    found = _TOP_HEADER.fullmatch(header)
    if not found:
        return body
    text = bytes(body)
    listed = {int(pid) for pid in re.findall(rb"(?m)^ *(\d{1,7}) ", text)}
    return (_TOP_ROW_WITH_CORE if found[1] else _TOP_ROW).sub(partial(_top_row, listed), text)


def _top_row(listed: set[int], row: re.Match[bytes]) -> bytes:
    ids, user, state, *numbers = row.groups()
    if len(ids.split()) == 1:
        ids = _pid_and_parent(ids, listed)
    return b" ".join([ids, user, state.replace(b" ", b""), *numbers])


def _pid_and_parent(ids: bytes, listed: set[int]) -> bytes:
    """A parent of six or seven digits touches the PID. If both could be, the row stays unread."""
    ways = [
        (pid, parent)
        for pid, parent in ((ids[:-width], ids[-width:]) for width in (6, 7))
        if len(pid) >= 5 and pid.strip() and parent[:1] not in b" 0"
        if max(int(pid), int(parent)) <= _MAX_PID and (len(pid) == 5 or pid[:1] != b" ")
    ]
    if len(ways) > 1:
        ways = [(pid, parent) for pid, parent in ways if int(parent) in listed]
    return b" ".join(ways[0]) if len(ways) == 1 else ids


def ps_rows(header: str, body: Data) -> Data:
    labels = header.split()
    if not _PS_LABELS.issuperset(labels):
        return body
    text = bytes(body)
    # Only the ps that puts its labels on the left lets cells touch.
    if re.match(r"(?:[A-Z].* )?PID   [A-Z]", header):
        starts = [(m.start(), _TOUCHING.get(m[0])) for m in re.finditer(r"\S+", header)][:-1]
        cells = [(start, wide) for start, wide in reversed(starts) if wide]
        text = b"\n".join(_parted(line, cells) for line in text.split(b"\n"))
    if "STAT" in labels:
        spaced = rb"(?m)^((?: *\S+ ){%d} *[A-Z]) ([<N])(?= |$)" % labels.index("STAT")
        text = re.sub(spaced, rb"\1\2 ", text)
    return text


def _parted(line: bytes, cells: list[tuple[int, re.Pattern[bytes]]]) -> bytes:
    for start, wide in cells:
        if cell := wide.match(line, start):
            line = line[: cell.end()] + b" " + line[cell.end() :]
    return line
