"""How a service fails, which whatever is named as the cause must explain."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from firsthand.core.alert import Alert
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.targets import Caller
from firsthand.integrations.http.facts import Attempt, Episode
from firsthand.integrations.http.proxies.access_log import CLIENT_LEFT

SLOW, NO_ANSWER = 200, 0  # as statuses
_RECENT = 20  # seconds that count as now, where no log says since when
_OF_LATENCY = re.compile(r"(?i)slow|latenc|duration|response.?time|p9\d|apdex|延迟")


def is_about_latency(alert: Alert) -> bool:
    return bool(_OF_LATENCY.search(f"{alert.name} {alert.expression}"))


@dataclass
class Symptom:
    facts: list[Fact]
    episode: Episode | None
    statuses: Counter[int]  # those that nothing has explained yet
    at: float
    body: str

    @classmethod
    def of(
        cls,
        case: Case,
        facts: list[Fact],
        episode: Episode | None,
        attempt: Attempt | None,
        stuck: bool,
    ) -> Self:
        statuses = Counter[int]()
        for status, count in episode.statuses.items() if episode else ():
            statuses[status if status >= 400 else SLOW] += count
        if attempt and not episode:
            is_slow = attempt.failure == "timed out" or (attempt.status or 999) < 400
            statuses[SLOW if is_slow else attempt.status or NO_ANSWER] += 1
        statuses[SLOW] += stuck
        at = max(frames[-1].at for name in ("http", "proxy") if (frames := case.frames(name)))
        return cls(
            list({fact.id: fact for fact in facts}.values()),
            episode,
            +statuses,
            at,
            _said(attempt) if attempt else "",
        )

    @property
    def waits(self) -> bool:
        is_late = self.episode and (self.episode.seconds or 0) >= 0.25
        return bool(is_late or self.statuses.keys() & {SLOW, CLIENT_LEFT, 504})

    @property
    def in_words(self) -> str:
        codes = [
            str(code)
            for code, _ in self.statuses.most_common(3)
            if code >= 400 and code != CLIENT_LEFT
        ]
        return (
            f"returns {' and '.join(codes)}"
            if codes
            else "is slow"
            if self.waits
            else "gives no answer"
        )

    def caller(self, service: str | None, errors: list[str]) -> Caller:
        episode = self.episode
        return Caller(
            at=self.at,
            since=episode.recent - 1 if episode else self.at - _RECENT,
            well=(episode.well_since + 1, episode.since - 1)
            if episode and episode.well_since
            else None,
            service=service,
            waits=self.waits,
            fails=bool(self.statuses.keys() - {SLOW, CLIENT_LEFT, 504}),
            errors=tuple(filter(None, [*errors, self.body])),
            routes=tuple(route.name for route in episode.routes) if episode else (),
        )


def _said(attempt: Attempt) -> str:
    is_cut_off = attempt.failure in ("reset", "not HTTP")
    return f"{attempt.failure}: {attempt.message}" if is_cut_off else attempt.body
