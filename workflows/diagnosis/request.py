"""What a caller asks of a diagnosis."""

from datetime import datetime
from typing import Any

from pydantic import model_validator

from firsthand.core.alert import OVERVIEW, Alert
from firsthand.core.budget import Budget
from firsthand.core.value import Value
from firsthand.diagnosis.fixed import Fixed
from firsthand.diagnosis.targets import Target


class DiagnoseRequest(Value):
    """The input of `DiagnoseWorkflow`. It needs an alert, a target, or both.

    Attributes:
        alert: What to explain.
        target: Where to start, in place of where the alert would be routed.
        budget: For the whole walk.
        host_task_queue: Where the "host" role runs, if not on the workflow's task queue.
        recording: A folder on the worker, read in place of the targets.

    Example:
        DiagnoseRequest(alert=Alert(name="HighCPU", host="web-1"))
        DiagnoseRequest(target=Target(type="host", id="web-1"))
    """

    format: int = 1
    alert: Alert = Alert(name="Overview", labels={"kind": OVERVIEW})
    target: Target | None = None
    budget: Budget = Budget()
    host_task_queue: str | None = None
    recording: str | None = None
    on_call: bool = False  # from the gateway: only the fleet's hosts, and within [limits]
    since: datetime | None = None  # no collector's output from before this is shared with it
    again: bool = False  # after an action, when only a look at the present counts
    fixed: Fixed | None = None  # what that action was applied to

    @model_validator(mode="before")
    @classmethod
    def _has_a_start(cls, given: Any) -> Any:
        if isinstance(given, dict) and not (given.get("alert") or given.get("target")):
            raise ValueError("give an alert or a target")
        return given
