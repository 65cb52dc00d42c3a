"""Connections from `ss -Hntxpie`, each with how long it has gone unanswered."""

import re
from typing import NamedTuple

COMMAND = ("ss", "-Hntxpie", "state", "established", "state", "listening", "state", "syn-sent",
           "state", "close-wait")  # fmt: skip

_TCP = re.compile(r"tcp +(\S+) +(\d+) +\d+ +(\S+) +(\S+)(.*)")
_UNIX = re.compile(r"u_str +(\S+) +(\d+) +\d+ +(.+?) (-?\d+) +\S+ (-?\d+)(.*)")
_USER = re.compile(r'\("([^"]*)",pid=(\d+)')
_FIGURE = re.compile(r"\b(uid|bytes_sent|bytes_acked|bytes_received|lastsnd|lastrcv|lastack):(\d+)")
_TICK, _DELAYED_ACK = 4, (20, 250)  # milliseconds


class Connection(NamedTuple):
    state: str
    queue: int  # for a listener, the connections that wait to be accepted
    local: str  # IP:PORT, or a path
    peer: str
    pids: tuple[int, ...]
    command: str
    uid: int | None
    waited: float | None  # seconds since it sent what the peer has not answered
    held: float | None  # seconds since it received what it has not answered


def read_connections(text: str) -> list[Connection]:
    lines = re.sub(r"\n[ \t]+", " ", text).splitlines()
    unix = [found for line in lines if (found := _UNIX.match(line))]
    paths = {found[4]: found[3].strip() for found in unix}
    return [_tcp(found) for line in lines if (found := _TCP.match(line))] + [
        Connection(
            found[1], int(found[2]), found[3].strip(), paths.get(found[5], "*"),
            *_users(found[6]), None, None, None,
        )
        for found in unix
    ]  # fmt: skip


def split(address: str) -> tuple[str, int]:
    """Its IP address or name, and its port. A path has the port 0."""
    host, _, port = address.rpartition(":")
    if address.startswith("/") or not port.isdecimal():
        return address, 0
    return host.partition("%")[0].strip("[]").removeprefix("::ffff:"), int(port)


def join(host: str, port: int) -> str:
    return host if not port else f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith(("127.", "/"))


def _users(text: str) -> tuple[tuple[int, ...], str]:
    users = _USER.findall(text)
    return tuple(sorted({int(pid) for _, pid in users})), users[0][0] if users else ""


def _tcp(found: re.Match[str]) -> Connection:
    figures = {name: int(number) for name, number in _FIGURE.findall(found[5])}
    sent, received, acked = (figures.get(name, 0) for name in ("lastsnd", "lastrcv", "lastack"))
    has_sent = figures.get("bytes_sent") or figures.get("bytes_acked", 0) > 1
    has_received = figures.get("bytes_received")
    # An answer and the next question often fall in one tick. Then a bare ACK tells that the
    # question came last, since an answer would have carried it.
    only_acked = received - acked >= _DELAYED_ACK[0] and sent - acked <= _DELAYED_ACK[1]
    asks = not has_received or received > sent + _TICK or (only_acked and received >= sent)
    owes = has_received and (not has_sent or sent > received + _TICK)
    is_open = found[1] in ("ESTAB", "SYN-SENT")
    return Connection(
        found[1],
        int(found[2]),
        join(*split(found[3])),
        join(*split(found[4])),
        *_users(found[5]),
        figures.get("uid", 0),
        sent / 1000 if asks and is_open and "rto:" in found[5] else None,
        received / 1000 if owes else None,
    )
