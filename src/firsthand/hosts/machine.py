"""Whether a name means this machine. DNS isn't asked: a shared or stale record could mislead."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from pathlib import Path


def hostname() -> str:
    return socket.gethostname()


def is_this_machine(name: str, aliases: Iterable[str] = ()) -> bool:
    name, own = name.lower().rstrip("."), hostname().lower()
    if name in {"localhost", own, own.partition(".")[0], *map(str.lower, aliases)}:
        return True
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        # web-1.staging is not web-1 unless this machine itself says so.
        lines = (
            line.partition("#")[0].lower().split()[1:] for line in _read("/etc/hosts").splitlines()
        )
        return name.startswith(f"{own}.") and any({name, own} <= set(names) for names in lines)
    if address.version == 6:
        return address.is_loopback or address.packed.hex() in _read("/proc/net/if_inet6").split()
    return address.is_loopback or name in re.findall(
        r"(\S+)\n\s+/32 host LOCAL", _read("/proc/net/fib_trie")
    )


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""
