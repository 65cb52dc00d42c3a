"""Requests, from the lines of nginx's or HAProxy's log."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from firsthand.core.times import fixed_zone

_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_LIST = r"[^\s,\"]*(?:(?:, | : )[^\s,\"]+)*"  # one entry for each upstream that was tried
_VALUES = {
    "status": r"\d{3}",
    "time_local": r"\S+ [-+]\d{4}",
    "time_iso8601": r"[\dT:+-]+",
    "upstream_addr": _LIST,
    "upstream_status": _LIST,
    "upstream_response_time": _LIST,
    "upstream_connect_time": _LIST,
    "upstream_header_time": _LIST,
    "request_time": r"[\d.]+",
    "msec": r"[\d.]+",
}
HAPROXY = re.compile(
    r"\[(?P<time_local>\d\d/\w{3}/\d{4}:[\d:.]+)\] (?P<server_name>[^\s~]+)~? "
    r"(?P<upstream_addr>\S+) "
    r"(?:-?\d+/){4}\+?(?P<milliseconds>\d+) (?P<status>-?\d+) \S+ \S+ \S+ (?P<flags>\S\S)\S* "
    r'[^"]*"(?P<request>[^"]*)"'
)
_IDENTIFIER = re.compile(
    r"(?<=/)(?:\d+|(?=[\w-]*\d)[\w-]{8,}|[^/]*(?:@|%40)[^/]*|[^/]{40,})(?=/|$)"
)
CLIENT_LEFT = 499


class Served(NamedTuple):
    ended: float
    status: int
    route: str  # the method and the path, without its query and ids
    seconds: float | None
    upstream: str | None  # "-" if the proxy answered by itself, and None if that isn't logged
    flags: str = ""


def line_pattern(log_format: str) -> re.Pattern[str]:
    parts, seen = _VARIABLE.split(log_format), set[str]()
    pattern = re.escape(parts[0])
    for name, after in zip(parts[1::2], parts[2::2], strict=True):
        stop = re.escape(after[:1]) or r"\n"
        value = _VALUES.get(name) or (rf"(?:[^{stop}\\]|\\.)*+" if name.isidentifier() else r"\S*")
        value = (
            f"(?P<{name}>{value})" if name not in seen and name.isidentifier() else f"(?:{value})"
        )
        pattern += value + re.escape(after)
        seen.add(name)
    return re.compile(f"^{pattern}")


def requests_in(
    text: str, line: re.Pattern[str], offset: int, names: list[str]
) -> Iterator[Served]:
    """Those for `names`, if the lines say whose they are. Firsthand's own are left out."""
    for found in filter(None, map(line.search, text.splitlines())):
        fields = found.groupdict()
        site = fields.get("server_name")
        if fields.get("http_user_agent") == "firsthand" or (site and names and site not in names):
            continue
        try:
            yield _served(fields, offset)
        except (LookupError, ValueError):  # a format with no time or status, or a damaged line
            continue


def _served(fields: dict[str, str], offset: int) -> Served:
    method, _, target = fields.get("request", "").partition(" ")
    target = target or fields.get("request_uri") or fields.get("uri") or "/"
    path = _IDENTIFIER.sub(":id", re.split(r"[?#; ]", target)[0])[:100]
    stamp = fields.get("msec") or fields.get("time_iso8601") or fields["time_local"]
    time, status, flags = _time(stamp, offset), int(fields["status"]), fields.get("flags", "")
    seconds = float(fields["request_time"]) if "request_time" in fields else None
    if flags:  # HAProxy gives the time at which a request began
        seconds = int(fields["milliseconds"]) / 1000
        time, status = time + seconds, CLIENT_LEFT if flags in ("CH", "CQ", "CC") else status
    upstream = (
        re.split(", | : ", fields["upstream_addr"])[-1] or "-"
        if "upstream_addr" in fields
        else None
    )
    route = f"{fields.get('request_method', method)[:10]} {path}".strip()
    return Served(time, status, route, seconds, upstream, flags)


@lru_cache(maxsize=4096)
def _time(stamp: str, offset: int) -> float:
    if "/" not in stamp:
        return datetime.fromisoformat(stamp).timestamp() if "T" in stamp else float(stamp)
    if " " in stamp:
        return datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z").timestamp()
    whole, _, fraction = stamp.partition(".")
    if fraction:
        return _time(whole, offset) + float(f"0.{fraction}")
    return (
        datetime.strptime(whole, "%d/%b/%Y:%H:%M:%S").replace(tzinfo=fixed_zone(offset)).timestamp()
    )
