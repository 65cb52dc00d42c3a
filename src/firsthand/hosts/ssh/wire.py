"""The host's end of a link: JSON lines on standard input and output.

It is sent to hosts, so it may use only Python 3.9 and its standard library.
"""

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from firsthand.hosts.host import Unavailable
from firsthand.hosts.ownership import marker

PROTOCOL = 1
GREETING = "firsthand-greeting "
MAX_LINE = 96 * 2**20


def attempt(call: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    try:
        return {"value": call(*arguments)}
    except OSError as error:
        return {"errno": error.errno, "error": error.strerror or str(error)}
    except Unavailable as error:
        return {"error": str(error)}
    except Exception as error:
        return {"error": f"it failed on the host ({type(error).__name__}: {error})"}


def serve(kind: str, calls: Mapping[str, Callable[..., Any]]) -> list[threading.Thread]:
    """Until the other end closes. Gives the threads that are still at work."""
    marker()
    lock, working = threading.Lock(), list[threading.Thread]()

    def say(line: str) -> None:
        with lock:
            data = memoryview(f"{line}\n".encode())
            while data:
                data = data[os.write(1, data) :]

    def answer(number: int, name: str, arguments: list[Any]) -> None:
        found = attempt(calls[name], *arguments) if name in calls else {"error": "no such call"}
        attempt(say, json.dumps([number, found]))

    about = {
        "protocol": PROTOCOL,
        "kind": kind,
        "hostname": socket.gethostname(),
        "platform": sys.platform,
        "utc_offset": time.localtime().tm_gmtoff,
        "now": time.time(),
    }
    say("\n" + GREETING + json.dumps(about))
    while (line := sys.stdin.buffer.readline(MAX_LINE)).endswith(b"\n"):
        # Each on a thread, since a call on a dead mount never returns.
        working = [thread for thread in working if thread.is_alive()]
        working.append(threading.Thread(target=answer, args=json.loads(line), daemon=True))
        working[-1].start()
    return working
