"""Since when a run's send has been in doubt, and how that ended."""

from datetime import datetime

from temporalio import workflow

from firsthand.actions.earlier import Doubt
from firsthand.actions.request import ResolvedRequest
from firsthand.core.stops import Effect
from firsthand.core.text import one_line


class DoubtTracker:
    def __init__(self, order: ResolvedRequest) -> None:
        self._order = order
        self.latest: Doubt | None = None

    def begin(self, since: datetime) -> None:
        if self.latest and not self.latest.until:
            return
        order, request = self._order, self._order.request
        self.latest = Doubt(
            run=order.run,
            what=order.what,
            key=request.key,
            requester=request.requester,
            since=since,
        )

    def end(self, effect: Effect, outcome: str) -> None:
        """A later call keeps the time, and tells what came of it."""
        if self.latest:
            until = self.latest.until or workflow.now()
            ending = {"until": until, "effect": effect, "outcome": one_line(outcome, 300)}
            self.latest = self.latest.model_copy(update=ending)
