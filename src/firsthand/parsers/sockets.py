"""ss."""

import re
from dataclasses import replace
from typing import NamedTuple

from firsthand.engine.plan import Cell, Row
from firsthand.parsers.result import Parsed
from firsthand.parsers.table import Layout, named, read_tables

SS = Layout(
    tool="ss",
    example="ss -tanp",
    header=r"^\s*(?:Netid\s*)?(?:State\s*)?Recv-Q\s+Send-Q\s+Local Address",
    skip=rb"\s+[a-z]",  # the lines that -i and -m add
    # The addresses hold spaces and may be empty, so they are split afterwards.
    relabel=lambda header: header.partition("Local Address")[0] + "addresses",
    columns={
        **named("netid", Cell.WORD, "Netid"),
        **named("state", Cell.WORD, "State"),
        **named("recv_queue", Cell.INTEGER, "Recv-Q"),
        **named("send_queue", Cell.INTEGER, "Send-Q"),
        **named("addresses", Cell.REST, "addresses"),
    },
    key=("state", "addresses"),
    may_be_empty=True,
)
_USER = re.compile(r'users:\(\("(.*?)",(?:pid=)?(\d{1,9}),')
_UNIX = re.compile(r"(.*?)\s+(-?\d+)\s+(\S.*?)\s+(-?\d+)(?:\s|$)")


def parse_ss(data: bytes) -> Parsed:
    parsed = read_tables(SS, data)
    rows = [whole for row in parsed.rows if (whole := _split(row))]
    if lost := len(parsed.rows) - len(rows):
        return Parsed("lenient", rows, (*parsed.notes, f"{lost} line(s) had no peer address."))
    return replace(parsed, rows=rows)


def _split(row: Row) -> Row | None:
    text = row.pop("addresses")
    user = _USER.search(text)
    row |= {"pid": int(user[2]) if user else None, "command": user[1] if user else None}
    ends: list[tuple[str, int | str | None]]
    if (row["netid"] or "").startswith("u_"):
        unix = _UNIX.match(text[:1000])
        ends = [(unix[1], None), (unix[3], None)] if unix else []
    else:
        ends = [_endpoint(word) for word in text.split()[:2] if word.count("[") == word.count("]")]
    if len(ends) < 2:
        return None
    for side, (address, port) in zip(("local", "peer"), ends, strict=True):
        row |= {f"{side}_address": address, f"{side}_port": port}
    return row


def _endpoint(text: str) -> tuple[str, int | str | None]:
    """Without -n a port is a service's name."""
    address, colon, port = text.rpartition(":")
    if not colon:
        return text, None
    number = int(port) if port.isdecimal() and len(port) < 11 else None
    return re.sub(
        r"[\[\]]", "", address
    ), None if port == "*" else port if number is None else number


class Connection(NamedTuple):
    local: str
    peer: str
    listening: bool
    pid: int | None
    sent: int  # and acknowledged
    received: int
    retransmitted: int


def connections(text: str) -> list[Connection]:
    """What `ss -tinp` prints: a line for each socket, and its counts on an indented one."""

    def number(pattern: str, record: str) -> int:
        found = re.search(pattern, record)
        return int(found[1]) if found else 0

    records = re.findall(
        r"(?m)^(LISTEN|ESTAB) +\d+ +\d+ +(\S+:\d+) +(\S+:[\d*]+)(.*)(\n\s.*)?", text
    )
    return [
        Connection(
            local=local,
            peer=peer,
            listening=state == "LISTEN",
            # The last owner is the oldest. Its name comes before, and could imitate a pid.
            pid=number(r",pid=(\d+),fd=\d+\)\)\s*$", owners) or None,
            sent=number(r" bytes_acked:(\d+)", counts),
            received=number(r" bytes_received:(\d+)", counts),
            retransmitted=number(r" retrans:\d+/(\d+)", counts),
        )
        for state, local, peer, owners, counts in records
    ]
