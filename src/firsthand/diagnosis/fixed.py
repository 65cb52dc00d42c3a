"""What an action was applied to, for the look that verifies it."""

from datetime import datetime

from firsthand.core.value import Value
from firsthand.diagnosis.process import Identity
from firsthand.diagnosis.report import Subject


class Fixed(Value):
    subject: Subject
    since: datetime  # the action began no earlier

    def covers(self, process: Identity) -> bool:
        """Whether it is the process that was fixed, or has taken its place."""
        old = self.subject
        if process.pid == old.pid:
            return True
        if process.container != old.container:
            return False
        if old.supervisor and process.supervisor:
            return process.supervisor == old.supervisor
        if old.supervisor and old.supervisor == f"systemd:{process.host_unit}":
            return True  # one of the unit's workers
        is_new = process.started >= self.since.timestamp()
        return is_new and (process.command, process.unit) == (old.command, old.unit)
