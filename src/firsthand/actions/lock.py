"""Who holds a resource's lock, and who waits. Memos hold these: new fields need defaults."""

from datetime import datetime

from firsthand.actions.request import ResolvedRequest
from firsthand.core.value import Value


class LockRequest(Value):
    """One request of one run for a lock."""

    order: ResolvedRequest
    run_id: str
    started: datetime
    number: int
    task_queue: str

    def covers(self, other: "LockRequest") -> bool:
        """Whether it supersedes `other`: the same key, and no older. A stale call never does."""
        newer = (self.started, self.number) >= (other.started, other.number)
        return self.order.run == other.order.run and newer


class LockState(Value):
    format: int = 1
    task_queue: str = ""  # its own; a replay doesn't know it otherwise
    holder: LockRequest | None = None
    waiting: tuple[LockRequest, ...] = ()
