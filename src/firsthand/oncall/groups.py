"""Alerts that differ only in their subject, and which of them a resolve is for.

A resolve may say less than its alert did. Legacy Grafana's names no host or series at all.
"""

from firsthand.core.value import Value

_MOST = 1000


class Group(Value):
    format: int = 1
    firing: dict[str, tuple[str, ...]] = {}  # each series' subject

    def with_series(self, name: str, subject: tuple[str, ...]) -> "Group":
        return Group(firing=dict([*self.firing.items(), (name, subject)][-_MOST:]))

    def without(self, names: list[str]) -> "Group":
        return Group(firing={name: one for name, one in self.firing.items() if name not in names})

    def ended_by(self, name: str, subject: tuple[str, ...]) -> list[str]:
        """Its own series, or else those whose subject says only more than it does, or only less."""
        if name in self.firing:
            return [name]
        own = set(subject)
        return [other for other, its in self.firing.items() if own <= set(its) or own >= set(its)]
