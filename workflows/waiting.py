"""Waits that a signal can cut short, and that a cancel can't."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.exceptions import FailureError

T = TypeVar("T")

_LONGEST = 3600


def after(seconds: float) -> datetime:
    return workflow.now() + timedelta(seconds=seconds)


async def wait(condition: Callable[[], object], until: datetime) -> None:
    """For work under `through_cancel`."""
    if condition() or until <= workflow.now():
        return
    left = max(until - workflow.now(), timedelta(milliseconds=1))
    try:
        await workflow.wait_condition(lambda: bool(condition()), timeout=left)
    except TimeoutError:
        return
    except asyncio.CancelledError:  # the SDK raises it in each task that waited during a cancel
        if workflow.cancellation_reason() is None:
            raise


async def until_true(
    condition: Callable[[], object], cancelled: Callable[[], None] = lambda: None
) -> None:
    """With no time-out, so for work that has its own. A cancel only calls `cancelled`."""
    while not condition():
        try:
            await workflow.wait_condition(lambda: bool(condition()))
        except asyncio.CancelledError:
            if workflow.cancellation_reason() is None:  # the worker is dropping it from its cache
                raise
            cancelled()


async def through_cancel(work: Coroutine[Any, Any, T], cancelled: Callable[[], None]) -> T:
    """A cancel only calls `cancelled`; the work checks for it where that is safe."""
    task = asyncio.create_task(work)
    await until_true(task.done, cancelled)
    return task.result()


async def pass_on_cancel(name: str) -> None:
    """That run may have ended."""
    with suppress(FailureError):
        await workflow.get_external_workflow_handle(name).cancel()


class BackOff:
    """1, 2, 4 and 8 seconds, and then a third of the time so far, up to an hour."""

    def __init__(self, first: float = 1) -> None:
        self.since = workflow.now()
        self._first = first
        self._rounds = 0

    def next(self, at_least: float = 0) -> datetime:
        doubled = self._first * 2 ** min(self._rounds, 3)
        self._rounds += 1
        elapsed = (workflow.now() - self.since).total_seconds()
        return after(max(at_least, min(_LONGEST, max(doubled, elapsed / 3))))
