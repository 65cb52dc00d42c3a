"""An outage is the incidents that have one cause. The first leads, and the rest are its effects."""

from collections import Counter
from datetime import datetime

from firsthand.actions.fixes import Effects, ListedEffect
from firsthand.actions.request import digest
from firsthand.core.value import Value

OUTAGE = "firsthand.outage"
JOIN, RESOLVE, FIX_ENDED, END = "join", "resolve", "fix_ended", "end"  # its signals
ALL_RESOLVED = "all resolved"  # one of its results

_LISTED, _TITLES = 50, 20


class Member(Value):
    run: str
    title: str = ""
    firing: bool = True


class OutageMemo(Value):
    """What an incident needs to know to join."""

    format: int = 1
    lead: str
    has_fix: bool = False  # the lead submits one
    fixing: bool = False  # and that has not ended
    fixed_at: datetime | None = None


class FixEnded(Value):
    lead: str
    had_effect: bool


def member_key(run: str) -> str:
    """Short, since an outage keeps thousands."""
    return digest(run, length=12)


def with_effect(effects: Effects, member: Member) -> Effects:
    titles = Counter(effects.titles)
    if member.title in titles or len(titles) < _TITLES:
        titles[member.title] += 1
    listed = (*effects.listed, ListedEffect(run=member.run, title=member.title))[:_LISTED]
    return Effects(count=effects.count + 1, titles=dict(titles.most_common()), listed=listed)
