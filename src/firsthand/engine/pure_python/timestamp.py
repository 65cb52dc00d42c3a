import re
from collections.abc import Callable
from datetime import date
from functools import cache

from firsthand.engine.plan import Clock, LogSyntax, Stamp

PRIORITY = re.compile(rb"<(\d\d?|0\d\d|1[0-8]\d|19[01])>")
_SEARCHED = 128
_DAY, _QUARTER = 86400, 900
_MONTHS = b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_HOURS = r"[+-](?:0\d|1[0-4])"
_DIRECTIVES = {
    "Y": r"(?P<Y>(?:19|20)\d\d)",
    "y": r"(?P<y>\d\d)",
    "m": r"(?P<m>\d\d)",
    "b": f"(?P<b>{b'|'.join(_MONTHS).decode()})",
    "d": r"(?P<d>\d\d?+)",
    "T": "[T ]",
    "H": r"(?P<H>\d\d?+)",
    "M": r"(?P<M>\d\d)",
    "S": r"(?P<S>\d\d)",
    "s": r"(?P<s>1\d{9})",
    "f": r"(?>[.,](?P<f>\d+)|)",
    "L": "(?P<L>[IWEF])",
    "p": "(?> (?P<p>[AP])M(?![A-Za-z0-9])|)",
    "z": rf"(?P<z>(?>Z| ?{_HOURS}:?[0-5]\d(?!\d)|(?:{_HOURS}| [+-]0\d)(?!\d|:\d\d)"
    rf"| {_HOURS}(?= \[|,|\Z)| (?:ZONES)(?![A-Za-z0-9])| (?:AREAS)/[\w/+-]*|))",
}

StampFinder = Callable[[bytes, Clock], tuple[Stamp | None, bytes | None]]


@cache
def stamp_finder(syntax: LogSyntax) -> StampFinder:
    """A function from a line to its stamp and glog letter."""
    zones = {f" {name}".encode(): offset for name, offset in syntax.zones} | {b"Z": 0}
    names = "|".join(name for name, _ in syntax.zones) or "(?!)"
    areas = "|".join(syntax.areas) or "(?!)"
    sources = [
        _translate(layout).replace("ZONES", names).replace("AREAS", areas)
        for layout in syntax.layouts
    ]
    layouts = [re.compile(source.encode()) for source in sources]
    # One search finds the place and the layout; the layout's own groups then give the fields.
    either = "|".join(f"({re.sub(r'[?]P<.>', '?:', source)})" for source in sources)
    search = re.compile(f"(?<![A-Za-z0-9])(?=[0-9A-Z])(?:{either})".encode()).search

    def offset_in(zone: str, wall: int) -> int | None:
        return syntax.offset_of(zone, wall - wall % _QUARTER) if zone else None

    def find(line: bytes, clock: Clock) -> tuple[Stamp | None, bytes | None]:
        origin = priority.end() if (priority := PRIORITY.match(line)) else 0
        found = None if line[0] in b" \t" else search(text := line[origin:])
        if not found or origin + found.start() >= _SEARCHED:
            return None, None
        match = layouts[(found.lastindex or 1) - 1].match(text, found.start())
        assert match
        fields = match.groupdict()
        wall = int(fields["s"]) if "s" in fields else _wall(fields, clock)
        if wall is None:
            return None, None
        zone = fields.get("z") or b""
        offset = 0 if "s" in fields else zones.get(zone)
        if zone and offset is None:
            offset = offset_in(zone[1:].decode(), wall) if b"/" in zone else _offset(zone)
        zoned = offset is not None
        offset = offset if zoned else offset_in(clock.zone, wall)
        seconds = wall - (clock.offset if offset is None else offset)
        micros = seconds * 1_000_000 + int((fields.get("f") or b"")[:6].ljust(6, b"0"))
        return (micros, zoned, origin + match.start(), origin + match.end()), fields.get("L")

    return find


def _translate(layout: str) -> str:
    plain = {" ": " ++", "^": "^"}
    parts = re.findall("%.|.", layout)
    return (
        "".join(_DIRECTIVES[p[1]] if len(p) == 2 else plain.get(p, re.escape(p)) for p in parts)
        + r"(?!\d)"
    )


def _offset(zone: bytes) -> int:
    digits = zone.translate(None, b" +-:")
    return (-60 if b"-" in zone else 60) * (int(digits[:2]) * 60 + int(digits[2:] or 0))


def _wall(fields: dict[str, bytes], clock: Clock) -> int | None:
    hour, minute, second = int(fields["H"]), int(fields["M"]), int(fields["S"])
    half = fields.get("p")
    if hour > (12 if half else 23) or minute > 59 or second > 60:
        return None
    if half:
        hour = hour % 12 + (12 if half == b"P" else 0)
    time = hour * 3600 + minute * 60 + second
    month = int(fields["m"]) if "m" in fields else _MONTHS.index(fields["b"]) + 1
    dated = fields.get("Y") or ("y" in fields and b"20" + fields["y"])
    for year in [int(dated)] if dated else range(clock.year + 1, clock.year - 9, -1):
        try:
            seconds = (date(year, month, int(fields["d"])).toordinal() - 719163) * _DAY + time
        except ValueError:
            continue
        if dated or seconds <= clock.now + 2 * _DAY:
            return seconds
    return None
