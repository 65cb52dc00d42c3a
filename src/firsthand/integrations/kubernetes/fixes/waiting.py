"""Waits for pods to settle, for as long as they make progress."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from firsthand.actions.interface import Check
from firsthand.core.text import duration

STALL_SECONDS = 600  # as for a Deployment by default
_POLL_SECONDS = 0.5


class Progress(NamedTuple):
    done: bool
    steps: float  # rises as it gets nearer
    text: str


def longest(stall: float | None) -> float:
    """The seconds after which `wait_for` hands a slow rollout back to the workflow."""
    return 2 * (stall or STALL_SECONDS)


def wait_for(
    read: Callable[[], Progress | Check],
    why_stalled: Callable[[], str],
    stall: float,
    settle: float,
) -> Check:
    """`read` may end the wait with a Check."""
    began = moved = time.monotonic()
    best, done_since = -math.inf, None
    while isinstance(progress := read(), Progress):
        now = time.monotonic()
        if progress.steps > best:  # only a new best, so that a crash loop is no progress
            best, moved = progress.steps, now
        if progress.done:
            # A container with no readiness probe counts as ready until it crashes.
            done_since = done_since or now
            if now - done_since >= settle:
                return Check.passed(f"A fresh read shows that {progress.text}.")
        elif now - moved >= stall:
            stalled = f"It has stalled: for {duration(stall)}, {progress.text}. {why_stalled()}"
            return Check.failed(stalled.strip(), "applied")
        elif now - began >= longest(stall):
            return Check.pending(f"It is still under way: {progress.text}.")
        else:
            done_since = None
        time.sleep(_POLL_SECONDS)
    return progress
