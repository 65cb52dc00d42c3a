"""Reduces a log to what a diagnosis needs, where it is read."""

from datetime import datetime
from math import ceil

from firsthand.core.redact import redact
from firsthand.core.text import one_line
from firsthand.core.times import to_micros
from firsthand.diagnosis.evidence import Window
from firsthand.engine import engine
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Line
from firsthand.integrations.linux.facts import LogDigest, LogLine, LogPattern
from firsthand.parsers.logs import SYNTAX, clock, message_of, plain

_TROUBLE = (
    r"(?i)^<[0-3]>|\b(?:err(?:or)?|fatal|panic|crit(?:ical)?|emerg|fail(?:ed|ure)|refused|denied"
    r"|cannot|segfault|timed out|in use|no space)\b|(?:error|exception):"
)
_WARNING = 4
_TAIL = 256 * 1024  # the last errors are near the end
_ZONE_STEP = 900


def digest_log(
    source: str,
    data: bytes,
    window: Window,
    now: datetime,
    offset: int,
    modified: float | None = None,
) -> LogDigest:
    """`offset` is the host's zone, and `modified` the time of the file's last write."""
    data = bytes(plain(data))
    tail = data[data.find(b"\n", len(data) - _TAIL) + 1 :] if len(data) > _TAIL else data
    end = b"\n".join(tail.rsplit(b"\n", 300)[-300:])
    last = engine().last_stamp(end, SYNTAX, clock(now))
    if last and modified and not last[1]:
        offset = _own_zone(last[0] / 1e6 - modified, offset)
    span = to_micros(window.start), to_micros(window.end or now) + 60_000_000
    trouble = compile_pattern(_TROUBLE)
    groups = engine().group_log(data, SYNTAX, clock(now, offset), span)
    new = [
        LogPattern(
            sample=_text(line),
            level=level if level >= 0 else _WARNING,
            count=inside,
            first=first / 1e6,
        )
        for _, level, before, inside, first, _, sample in groups
        if inside
        and not before
        and (0 <= level <= _WARNING or (level < 0 and engine().find_lines(sample, trouble)))
        for line in engine().read_log(sample, SYNTAX, clock(now, offset), None, None)
    ]
    # A log with no stamps has only the time of its last write.
    undated = not last and modified is not None and window.holds(modified, modified)
    lines = engine().read_log(tail, SYNTAX, clock(now, offset), None if undated else span, trouble)
    fallback = modified or now.timestamp()
    errors = [line for line in lines if line[2] <= _WARNING][-5:]
    ending = engine().read_log(end, SYNTAX, clock(now, offset), None if undated else span, None)

    def kept(found: list[Line]) -> list[LogLine]:
        return [LogLine(time=x[1][0] / 1e6 if x[1] else fallback, text=_text(x)) for x in found]

    return LogDigest(
        source=source,
        has_baseline=any(before for _, _, before, *_ in groups),
        new=sorted(new, key=lambda pattern: (pattern.level, -pattern.count))[:5],
        errors=kept(errors),
        ending=kept(ending[-3:]),
    )


def _own_zone(lead: float, default: int) -> int:
    """A last line that is whole quarter hours from the last write was written in that zone."""
    zone = round(lead / _ZONE_STEP) * _ZONE_STEP
    if abs(lead - zone) > 5:
        # No line is written after the last write, so one that seems so is from further east.
        zone = ceil(lead / 1800) * 1800 if lead > default + 120 else default
    return zone if abs(zone) <= 14 * 3600 else default


def _text(line: Line) -> str:
    # Redacted before it is cut, or the cut could hide a secret's label from the rules.
    return one_line(redact(message_of(line[0], line[1])[:4000]), 300)
