"""What the engine is told about logs: their times, levels, stack traces and JSON keys."""

from datetime import datetime, tzinfo
from functools import lru_cache
from math import ceil
from zoneinfo import ZoneInfo

from firsthand.core.errors import InputError
from firsthand.core.times import ZONES, from_seconds, read_zone
from firsthand.engine.plan import Clock, JsonSyntax, LogSyntax, Stamp

_ZONE_STEP = 900

# By syslog severity. The last is for -1, which is none.
LEVEL_NAMES = ("critical",) * 3 + ("error", "warning", "notice", "info", "debug", None)


def _by_word(levels: dict[int, str]) -> dict[str, int]:
    return {word: level for level, words in levels.items() for word in words.split()}


_LEVELS = _by_word(
    {
        2: "emerg emergency alert crit critical fatal panic ftl",
        3: "err error severe fail",
        4: "warn warning wrn",
        5: "notice",
        6: "info information note log inf",
        7: "debug trace dbug trce dbg vrb",
    }
)
# In a field of their own these are levels too: MongoDB's, pino's, PostgreSQL's and syslog's.
_FIELD_LEVELS = _by_word(
    {
        2: "f 60 dpanic",
        3: "e 50",
        4: "w 40",
        6: "i 30 informational",
        7: "d d1 d2 d3 d4 d5 20 10 debug1 debug2 debug3 debug4 debug5 verbose fine finer finest",
    }
) | {str(level): level for level in range(8)}

_TRACE = (
    r"(?:Caused by|Suppressed|Stack trace|stack backtrace):",
    r"(?:Exception in thread|Unhandled exception\.|--- End of )",
    r"\[(?:stacktrace|previous exception)\]",
    r"(?:Traceback \(most recent|During handling of the above|The above exception was)",
    r"[A-Za-z][\w.$]*(?:Exception|Error|Throwable|Exit|Interrupt)(?::| \[| \(|$)",
    r"(?:[a-z_]\w*\.)+[A-Z][a-z][\w$]*: ",  # an exception of any name, with its package
    r"(?:goroutine \d+ \[|created by [\w./-]+\.|\[signal SIG|#\d+ [/{\[])",  # Go, and PHP's frames
    r"[a-z][\w./-]*\.[\w.()*\[\]]+\((?:[{0.].*)?\)$",  # Go's frames
)


def _offset_of(name: str, wall: int) -> int | None:
    zone = _zone(name)
    offset = zone.utcoffset(from_seconds(wall).replace(tzinfo=None)) if zone else None
    return None if offset is None else int(offset.total_seconds())


@lru_cache(maxsize=64)
def _zone(name: str) -> tzinfo | None:
    try:
        return read_zone(name)
    except InputError:
        return None


def _keys(names: str) -> tuple[str, ...]:
    return tuple(names.split())


SYNTAX = LogSyntax(
    # 01/02/2026 could be either of two days, so it is not among these.
    layouts=(
        "%Y-%m-%d%T%H:%M:%S%f%p%z",
        "%Y/%m/%d %H:%M:%S%f%p%z",  # nginx, Go
        "%Y.%m.%d %H:%M:%S%f",  # ClickHouse
        "%d.%m.%Y %H:%M:%S%f%z",
        "%d/%b/%Y:%H:%M:%S%f%z",  # access logs
        "%d-%b-%Y %H:%M:%S%f%z",  # Tomcat, PHP
        "%d %b %Y %H:%M:%S%f%z",  # Redis
        "%b %d, %Y %H:%M:%S%f%p",  # java.util.logging
        "%b %d %H:%M:%S%f%z %Y",  # Apache's error log, date, dmesg -T
        "%b %d %H:%M:%S%f%p",  # syslog
        "^%L%Y%m%d %H:%M:%S%f",  # glog
        "^%L%m%d %H:%M:%S%f",
        "^%y%m%d %H:%M:%S%f",  # MariaDB, and MySQL before 5.7
        "^%Y%m%d%H%M%S",
        "^%s%f",
    ),
    zones=ZONES,
    areas=_keys("Africa America Antarctica Asia Atlantic Australia Europe Indian Pacific Etc US"),
    offset_of=_offset_of,
    levels=tuple(_LEVELS.items()),
    trace=f"^(?:{'|'.join(_TRACE)})",
    json=JsonSyntax(
        time=_keys(
            "__REALTIME_TIMESTAMP @timestamp timestamp time ts t asctime t.$date @t Timestamp Time "
            "datetime date time_iso8601 time_local timeMillis instant.epochSecond timeUnixNano "
            "record.time.timestamp"
        ),
        level=_keys(
            "PRIORITY level severity levelname log.level lvl level_name error_severity @level @l "
            "LogLevel Level loglevel log_level severityText severity_text record.level.name s"
        ),
        message=_keys(
            "MESSAGE message msg log event @message @m @mt Message short_message fields.message "
            "record.message"
        ),
        levels=tuple((_LEVELS | _FIELD_LEVELS).items()),
        ignored=(
            *(("MESSAGE", key) for key in _keys("_ SYSLOG_ CODE_ MESSAGE_ID TID INVOCATION_ID")),
            ("log", "stream"),
        ),
    ),
)


def clock(now: datetime, zone: tzinfo | int | None = None) -> Clock:
    """`zone` is for times that name none. A number is seconds east of UTC."""
    if isinstance(zone, tzinfo):
        offset = now.astimezone(zone).utcoffset()
        name = zone.key if isinstance(zone, ZoneInfo) else ""
        return Clock(
            int(now.timestamp()), now.year, int(offset.total_seconds() if offset else 0), name
        )
    return Clock(int(now.timestamp()), now.year, zone or 0)


def zone_of(last: Stamp | None, modified: float | None, default: int) -> int:
    """`last` was read as UTC. If it is whole quarter hours from the write, that is its zone."""
    if not last or last[1] or not modified:
        return default
    lead = last[0] / 1e6 - modified
    zone = round(lead / _ZONE_STEP) * _ZONE_STEP
    if abs(lead - zone) > 5:
        # No line is written after the last write, so one that seems so is from further east.
        zone = ceil(lead / 1800) * 1800 if lead > default + 120 else default
    return zone if abs(zone) <= 14 * 3600 else default


def read_level(word: str) -> int:
    if (level := _LEVELS.get(word.strip().lower())) is None:
        names = ", ".join(filter(None, dict.fromkeys(LEVEL_NAMES)))
        raise InputError(f"{word[:40]!r} is no level. Choose from: {names}.")
    return level
