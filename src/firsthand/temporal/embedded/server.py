"""Starts or joins the embedded server.

Three file locks in FIRSTHAND_HOME order this. `turn` lets one command at a time join or leave.
Every command holds `users` shared, and the keeper stops the server when it can have it alone. The
keeper and the server hold `alive`. The kernel frees each when its holder dies, so none goes stale.
"""

import asyncio
import fcntl
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, NamedTuple

from temporalio.client import Client
from temporalio.service import RPCError

from firsthand.core.errors import InputError
from firsthand.hosts.ownership import marker
from firsthand.temporal.embedded import binary, failures
from firsthand.temporal.embedded.failures import DATABASE, LOG
from firsthand.temporal.embedded.locks import lock, try_lock
from firsthand.temporal.store import attributes, embedded_mark, retention

RETENTION, _DEV_RETENTION = timedelta(days=30), timedelta(days=1)
_UNFINISHED = "first-start"
_STARTS = 3
_START_SECONDS = 60  # seconds; it starts slowly on a host in trouble


class Server(NamedTuple):
    address: str
    ui: str


@asynccontextmanager
async def embedded_server(home: Path, labelled: bool = True) -> AsyncIterator[Server]:
    with ExitStack() as files:
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            turn, users = (
                files.enter_context((home / f"{name}.lock").open("a")) for name in ("turn", "users")
            )
        except OSError as error:
            raise InputError(
                f"Can't keep state in {home}: {error.strerror}. Set FIRSTHAND_HOME to a folder "
                "that you can write to."
            ) from None
        keepers: list[subprocess.Popen[bytes]] = []
        try:
            await lock(turn, fcntl.LOCK_EX)
            await lock(users, fcntl.LOCK_SH)
            server = await _join_or_start(home, keepers)
            if keepers and labelled:
                await attributes.register(await Client.connect(server.address))
            (home / _UNFINISHED).unlink(missing_ok=True)
            fcntl.flock(turn, fcntl.LOCK_UN)
            yield server
        except (InputError, RPCError):
            # The server may start on a damaged database, and fail only at the call that meets it.
            if not (home / _UNFINISHED).exists() and (damage := failures.logged_damage(home)):
                raise failures.damaged(home, damage) from None
            raise
        finally:
            await _leave(home, turn, users)
            for keeper in keepers:
                keeper.poll()


async def _join_or_start(home: Path, keepers: list["subprocess.Popen[bytes]"]) -> Server:
    # A port that was free a moment ago may be taken before the server binds it.
    for _ in range(_STARTS):
        if not is_alive(home):
            keepers.append(_start(home, await binary.ensure()))
        if server := await _ready(home, fresh=bool(keepers)):
            return server
        if is_alive(home):
            raise failures.not_started(home, f"no answer in {_START_SECONDS} s")
    raise failures.not_started(home, failures.last_error(home))


def is_alive(home: Path) -> bool:
    with (home / "alive.lock").open("a") as alive:
        return not try_lock(alive, fcntl.LOCK_SH)


def _free_ports(count: int) -> list[str]:
    """Below the range that the kernel hands out, which the server's other ports come from."""
    found = []
    for port in random.sample(range(20000, 32000), 200):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            found.append(str(port))
        if len(found) == count:
            return found
    raise InputError("No loopback port is free for the embedded server. Set TEMPORAL_ADDRESS.")


def _start(home: Path, program: Path) -> "subprocess.Popen[bytes]":
    port, ui_port = _free_ports(2)
    command = [
        str(program.absolute()),
        "server",
        "start-dev",
        "--ip",
        "127.0.0.1",
        "--port",
        port,
        "--ui-port",
        ui_port,
    ]
    # Relative, because the server reads the name as a URI, in which ? and # mean something.
    command += ["--db-filename", DATABASE, "--log-level", "error"]
    command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"]
    try:
        (home / LOG).write_text("")  # what it said last time must not explain this start
        _discard_unfinished(home)
        if (home / DATABASE).exists() and not (home / DATABASE).stat().st_size:
            # Before SQLite opens it, which would delete the write-ahead log.
            raise failures.damaged(home, "it is empty")
        (home / "server.json").write_text(
            json.dumps({"format": 1, "port": port, "ui_port": ui_port})
        )
        with (home / "alive.lock").open("a") as alive, (home / LOG).open("w") as log:
            fcntl.flock(alive, fcntl.LOCK_EX)
            fds = (alive.fileno(), *marker())
            script = Path(__file__).with_name("keeper.py")
            return subprocess.Popen(
                [
                    sys.executable,
                    "-I",
                    "-S",
                    script,
                    home / "users.lock",
                    ",".join(map(str, fds)),
                    *command,
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home,
                env=server_environment(home),
                pass_fds=fds,
                start_new_session=True,  # Ctrl-C is for the command, which may not be the last
            )
    except OSError as error:
        raise failures.not_started(home, str(error)) from None


def server_environment(home: Path) -> dict[str, str]:
    """The server needs a name and a home for a uid that has no account, as in a container."""
    defaults = {"USER": str(os.getuid()), "HOME": str(home)}
    return {**os.environ, **{name: os.environ.get(name) or defaults[name] for name in defaults}}


def _discard_unfinished(home: Path) -> None:
    """A first start that was cut short leaves half a schema, which holds no run and never opens."""
    if (home / _UNFINISHED).exists():
        for suffix in ("", "-wal", "-shm", "-journal"):
            (home / f"{DATABASE}{suffix}").unlink(missing_ok=True)
    elif not (home / DATABASE).exists():
        (home / _UNFINISHED).touch()


async def _ready(home: Path, fresh: bool) -> Server | None:
    port, ui_port = _ports(home)
    server = Server(f"127.0.0.1:{port}", f"http://127.0.0.1:{ui_port}")
    deadline = time.monotonic() + _START_SECONDS
    while is_alive(home) and time.monotonic() < deadline:
        with suppress(OSError, RuntimeError, RPCError):
            socket.create_connection(("127.0.0.1", port), 1).close()
            client = await Client.connect(server.address)
            # The dev server forgets a run after a day.
            if await retention.of(client) == _DEV_RETENTION and fresh:
                await retention.set_to(client, RETENTION)
            if fresh:
                await embedded_mark.put(client)
            return server
        await asyncio.sleep(0.05)
    return None


def _ports(home: Path) -> tuple[int, int]:
    try:
        ports = json.loads((home / "server.json").read_text())
        return int(ports["port"]), int(ports["ui_port"])
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(
            f"{home / 'server.json'} is damaged or gone, so the embedded server that is running "
            "can't be found. Stop the commands that use it, such as `firsthand serve`. The next "
            "command writes the file again, and no run is lost."
        ) from None


async def _leave(home: Path, turn: IO[str], users: IO[str]) -> None:
    """The last to leave waits for the server's end, so that nothing outlives the command."""
    await lock(turn, fcntl.LOCK_EX)
    fcntl.flock(users, fcntl.LOCK_UN)
    # Others hold it shared. If it is free, or the keeper has it already, there are no others.
    last = try_lock(users, fcntl.LOCK_EX) or not try_lock(users, fcntl.LOCK_SH)
    fcntl.flock(users, fcntl.LOCK_UN)
    deadline = time.monotonic() + 10
    while last and is_alive(home) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
