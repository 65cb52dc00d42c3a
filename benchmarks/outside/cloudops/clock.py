"""When each call was made. A collection takes minutes, and an age counts from its own call."""

import re
from datetime import UTC, datetime, timedelta

from outside.cloudops.case import Call, Case
from outside.cloudops.describe.text import age, date, table

_DATE_OF_BIRTH = re.compile(r"^(?:CreationTimestamp|Start Time): +(.*)", re.M)
_LEASE_RENEWAL = re.compile(r"^  RenewTime: +(.*)", re.M)
_POD_SCHEDULED = re.compile(r"^(\w+s) +Normal +Scheduled +pod/(\S+)", re.M)


class Clock:
    """Set by the calls that show the age, in seconds, of something whose date is known."""

    def __init__(self, case: Case) -> None:
        born: dict[tuple[str, str], datetime] = {}
        renewals = []
        self._readings: dict[int, datetime] = {}
        for call in case.calls("DescribeResource"):
            if (found := _DATE_OF_BIRTH.search(call.output)) and (when := date(found[1])):
                born[call.kind, call.args["name"]] = when
            if (found := _LEASE_RENEWAL.search(call.output)) and (when := date(found[1])):
                renewals.append((when, call.position))
        if renewals:  # a working kubelet renews its lease every ten seconds
            when, position = max(renewals)
            self._readings[position] = when
        for call in case.calls("GetResources"):
            moments = [born[key] + old for key, old in _ages(call) if key in born]
            if moments:  # a pod starts after it is created, so the earliest is nearest
                self._readings[call.position] = min(moments)
        # The collection's own time has no zone, but kubectl printed dates on the same machine.
        self.zone = next((when.tzinfo for when in born.values() if when.tzinfo), UTC)
        self.end = datetime.fromisoformat(case.collected_at).replace(tzinfo=self.zone)

    def time_of(self, call: Call) -> datetime:
        if not self._readings:
            return self.end
        nearest = min(self._readings, key=lambda position: abs(position - call.position))
        return min(self._readings[nearest], self.end)

    def ago(self, text: str, call: Call) -> datetime | None:
        old = age(text)
        return None if old is None else self.time_of(call) - old


def _ages(call: Call) -> list[tuple[tuple[str, str], timedelta]]:
    if call.kind == "Event":
        latest = {name: old for old, name in _POD_SCHEDULED.findall(call.output)}
        found = [("Pod", name, old) for name, old in latest.items()]
    elif call.kind in ("Pod", "Deployment") and call.output.startswith("NAME"):
        rows = table(call.output.splitlines())
        found = [(call.kind, row["NAME"], row.get("AGE", "")) for row in rows]
    else:
        return []
    return [
        ((kind, name), old)
        for kind, name, text in found
        if text.endswith("s") and (old := age(text))
    ]
