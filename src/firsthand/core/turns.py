"""Lets threads take turns at work that holds the GIL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TURN = threading.Lock()


@contextmanager
def turn(timeout: float = 2) -> Iterator[None]:
    """Interleaved, such threads all finish late and starve the event loop. In turn, one runs
    native code while the other runs Python. A turn that drags on holds nobody up for long.
    """
    taken = _TURN.acquire(timeout=timeout)
    try:
        yield
    finally:
        if taken:
            _TURN.release()
