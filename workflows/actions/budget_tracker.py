"""An action's budget, which limits the steps before the send and none after it."""

from datetime import timedelta

from temporalio import workflow

from firsthand.core.budget import Budget, Spend
from firsthand.workflows.actions.signal_handler import SignalHandler
from firsthand.workflows.waiting import after


class BudgetTracker:
    def __init__(self, budget: Budget, signal_handler: SignalHandler) -> None:
        self._given = self._budget = budget
        self._signal_handler = signal_handler
        self.spent = Spend()
        self.deadline = workflow.info().workflow_start_time + timedelta(
            seconds=budget.max_wall_time
        )

    def restart_clock(self) -> None:
        """Time spent waiting for a person is not the action's."""
        self.deadline = max(self.deadline, after(self._given.max_wall_time))

    def exceeded(self, more: Spend) -> str | None:
        """The limit that `more` would pass."""
        self._extend()
        if workflow.now() >= self.deadline:
            return "max_wall_time"
        return self._budget.exceeded_by(self.spent + more)

    def _extend(self) -> None:
        while self._signal_handler.extensions:
            added = self._signal_handler.extensions.pop(0).over(self._given)
            start = max(self.deadline, workflow.now())
            self.deadline = start + timedelta(seconds=added.pop("max_wall_time"))
            limits = {name: getattr(self._budget, name) + more for name, more in added.items()}
            self._budget = self._budget.model_copy(update=limits)
