"""How a service's logs end."""

import re
from dataclasses import dataclass
from itertools import pairwise

from firsthand.diagnosis.case import Case, Fact
from firsthand.integrations.linux.facts import LogLine, Logs

_TOGETHER = 30  # seconds within which lines are taken for one event
_FAREWELL = re.compile(
    r"(?i)\b(?:sig(?:term|int|quit)|shut(?:ting)? ?down|exiting|to exit|stopp(?:ed|ing)|bye)\b"
)

Entry = tuple[str, LogLine]  # with its source


@dataclass
class RecentErrors:
    errors: list[Entry]  # those that it ended with
    passed: list[Entry]  # errors after which it went on working
    farewell: Entry | None  # what it wrote on being told to stop
    last: Entry | None
    repeats: bool  # one error comes again and again, up to now


def of(case: Case, name: str) -> RecentErrors:
    logs = case.reduced("logs", Logs)
    bare = re.escape(name.removesuffix(".service"))
    mention = re.compile(rf"(?<![a-z0-9]){bare}(?![a-z0-9])", re.IGNORECASE)
    errors, ending = list[Entry](), list[Entry]()
    for digest in logs.digests if logs else []:
        own = mention.search(digest.source)
        errors += [(digest.source, x) for x in digest.errors if own or mention.search(x.text)]
        ending += [(digest.source, x) for x in digest.ending if own]
    errors, ending = (sorted(found, key=lambda entry: entry[1].time) for found in (errors, ending))
    end = max((line.time for _, line in errors + ending), default=0)
    final = [entry for entry in errors if entry[1].time >= end - _TOGETHER]
    farewells = (e for e in ending if e[1].time >= end - _TOGETHER and _FAREWELL.search(e[1].text))
    return RecentErrors(
        errors=final,
        passed=[entry for entry in errors if entry not in final],
        farewell=next(farewells, None),
        last=ending[-1] if ending else None,
        repeats=bool(final) and _repeats(errors, case.frames("logs")[-1].at),
    )


def _repeats(errors: list[Entry], now: float) -> bool:
    shapes = [re.sub(r"\d+", "0", line.text) for _, line in errors]
    times = [
        line.time for (_, line), shape in zip(errors, shapes, strict=True) if shape == shapes[-1]
    ]
    longest = max((later - earlier for earlier, later in pairwise(times)), default=0)
    return len(times) >= 3 and longest > 0 and now - times[-1] <= longest + 3


def cite(case: Case, entry: Entry) -> Fact:
    source, line = entry
    return case.cite("logs", f"{source}: {line.text}", at=line.time, quoted=True)
