"""What came before a request, and makes it wait for a person whatever its rules say."""

from collections.abc import Iterable
from datetime import datetime

from firsthand.actions.approvals import Attempt
from firsthand.core.stops import Effect
from firsthand.core.text import one_line
from firsthand.core.times import short
from firsthand.core.value import Value

_KEPT, _SHOWN = 20, 2


class Doubt(Value):
    """A period in which a send's effect was unknown, and how that ended."""

    run: str
    what: str
    key: str
    requester: str
    since: datetime
    until: datetime | None = None
    effect: Effect = "unknown"
    outcome: str = "It is not known."

    def covers(self, times: Iterable[datetime]) -> bool:
        return any(self.since <= at <= (self.until or at) for at in times)

    def __str__(self) -> str:
        return (
            f"It may repeat an action that was in doubt when it was asked for: "
            f"{one_line(self.what, 200)}, by {self.requester}, with the key {self.key}. The "
            f"outcome of that run, {self.run}: {self.outcome}"
        )


class KeyHistory(Value):
    """What each run of a key hands on to the next."""

    asked_at: tuple[datetime, ...] = ()
    rejections: tuple[Attempt, ...] = ()
    doubt: Doubt | None = None  # about the key's own latest send

    def then(self, later: "KeyHistory") -> "KeyHistory":
        asked = sorted({*self.asked_at, *later.asked_at})
        return KeyHistory(
            asked_at=(*asked[:_KEPT], *asked[_KEPT:][-_KEPT:]),
            rejections=tuple(dict.fromkeys([*self.rejections, *later.rejections]))[-_KEPT:],
            doubt=later.doubt or self.doubt,
        )

    def may_repeat(self, doubt: Doubt, asked_at: Iterable[datetime]) -> bool:
        """A key that was first asked for in doubt, and again later, is free if nothing happened."""
        return doubt.covers(asked_at) or (doubt.effect != "none" and doubt.covers(self.asked_at))


def with_doubt(known: Iterable[Doubt], doubt: Doubt) -> tuple[Doubt, ...]:
    others = [one for one in known if (one.run, one.since) != (doubt.run, doubt.since)]
    return tuple(sorted([*others, doubt], key=lambda one: one.since))[-_KEPT:]


def reasons_to_ask(doubts: tuple[Doubt, ...], rejections: tuple[Attempt, ...]) -> list[str]:
    reasons = [
        f"{one.by} rejected this key at {short(one.at)}"
        + (f": {one_line(one.note, 200).rstrip('.')}." if one.note else ".")
        for one in rejections[-_SHOWN:]
    ]
    reasons += map(str, doubts[-_SHOWN:])
    more = len(rejections) + len(doubts) - len(reasons)
    return reasons + [f"The report lists {more} more of these."] * bool(more)
