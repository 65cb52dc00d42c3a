"""An application's log: 25 kinds of line, 100 bytes each on average, and a few stack traces."""

import json
import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

Form = Callable[[str, str, random.Random], str]

START = datetime(2026, 3, 2, tzinfo=UTC)
BYTES_A_MINUTE = 3_470_000  # 5 GB a day
_COMMON = [
    "INFO [http-{a}] GET /api/orders/{b} returned 200 in {a} ms for client 10.0.{a}.7",
    "INFO [http-{a}] POST /api/carts/{b}/items accepted for {name} with request id {hex}",
    "INFO [pool-{a}] cache hit for key session:{b} in region eu-west",
    "INFO [pool-{a}] connection {b} returned to the pool after {a} ms idle",
    "DEBUG [sched] job {b} moved from queued to running on worker {a}",
    "DEBUG [sched] heartbeat from node-{a} seen, lease renewed until {b}",
    "DEBUG [heap] memory in use {b} kB of 4194304 kB, collection took {a} ms",
    "WARN [db] slow query took {b} ms on replica {a} and held no lock",
    "WARN [client] retry {a} of call to inventory-{a}.svc:8443 timeout=30s",
    "INFO [auth] user {name} signed in with a passkey from 10.1.{a}.9",
    "INFO [auth] token {hex} refreshed for tenant t{b}",
    "INFO [kafka] committed offset {b} on partition orders-{a} lag={a}",
    "INFO [mail] message <{hex}@example.com> handed to relay in {a} ms status=sent",
    "INFO [store] wrote segment /var/lib/app/seg-{b}.dat ({b} bytes, crc {hex})",
    "INFO [billing] invoice in_{b} of {a}.99 EUR marked as paid",
    "DEBUG [tls] handshake with 10.2.{a}.{a}:{b} done, cipher TLS_AES_128_GCM_SHA256",
    "INFO [search] query returned {a} results from {a} shards, 0 errors",
    "INFO [flags] configuration reloaded",
    "ERROR [http-{a}] request {hex} was cancelled by the client after {b} ms",
]
_RARE = [
    "ERROR [pool-{a}] connect to db-{a}:5432 failed: Connection refused",
    "ERROR [client] call to inventory-{a} timed out after {b} ms",
    "ERROR [store] write of seg-{b} failed: No space left on device",
    "FATAL [heap] Out of memory while allocating {b} bytes for {name}",
    "ERROR [worker-{a}] unhandled IllegalStateException: order {b} has no lines",
    "WARN [kernel] app[{b}]: segfault at {hex} ip {hex} in libapp.so",
]
_TRACE = "\tat com.example.Orders.submit(Orders.java:88)\n\tat java.lang.Thread.run(Thread.java)\n"
_NAMES = ["ana", "bo", "chen", "dara", "eli", "femi"]


def message(chance: random.Random) -> tuple[str, str]:
    """A line's text, and the template that it was made from. One in a thousand is rare."""
    template = chance.choice(_RARE if chance.random() < 0.001 else _COMMON)
    text = template.format(
        a=chance.randrange(256),
        b=chance.randrange(10**6),
        hex=f"{chance.getrandbits(64):016x}",
        name=chance.choice(_NAMES),
    )
    return text, template


def stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S}.{time.microsecond // 1000:03}Z"


def as_text(time: str, text: str, chance: random.Random) -> str:
    return f"{time} {text}\n{_TRACE if 'Exception' in text else ''}"


def as_json(time: str, text: str, chance: random.Random) -> str:
    level, logger, said = text.split(" ", 2)
    record = {"time": time, "level": level.lower(), "logger": logger[1:-1], "msg": said}
    record |= {"trace_id": f"{chance.getrandbits(128):032x}", "pid": 4121}
    record["http"] = {"method": "GET", "status": chance.choice([200, 204, 404])}
    return json.dumps(record, separators=(",", ":")) + "\n"


def write(path: Path, size: int, a_minute: int | None = None, form: Form = as_text) -> datetime:
    """Gives the time at which it ends. Four different minutes repeat, which no cache can use."""
    chance, a_minute = random.Random(1), a_minute or min(BYTES_A_MINUTE, size // 100)
    minutes = [_minute(chance, a_minute, form) for _ in range(4)]
    time = START
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(minutes[time.minute % 4].replace(b"@@", f"{time:%Y-%m-%dT%H:%M}".encode()))
            time += timedelta(minutes=1)
    return time


def _minute(chance: random.Random, size: int, form: Form) -> bytes:
    lines, length = [], 0
    while length < size:
        time = f"@@:{60_000 * length // size / 1000:06.3f}Z"
        lines.append(form(time, message(chance)[0], chance))
        length += len(lines[-1]) + 14
    return "".join(lines).encode()
