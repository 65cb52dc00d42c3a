"""Tells by a log's lines which server wrote it, since a file's name proves nothing."""

import re
from collections import Counter

_TIME = r"\d{4}-\d\d-\d\d[ T][ \d]\d:\d\d:\d\d"
_LINES = {
    "nginx": r"\d{4}/\d\d/\d\d [\d:]{8} \[\w+\] \d+#\d+: ",
    "haproxy": r".{0,120}?\[\d\d/\w{3}/\d{4}:[\d:.]{12}\] \S+ \S+/\S+ [-+\d/]+ ",
    "access": r'\S+ (?:\S+ )?\S+ \S+ \[\d\d/\w{3}/\d{4}:[\d:]{8} [-+]\d{4}\] "',
    "postgres": _TIME + r"[.\d]* [\w+-]+ ?[^ ]*\[\d+[-\d]*\]:? .{0,120}?(?:LOG|ERROR|FATAL):  ",
    "mysql": _TIME + r"\S* \d+ \[(?:Note|Warning|ERROR|System)\] ",
    "redis": r"\d+:[MSCX] \d\d \w{3} \d{4} ",
}
_ANY = re.compile("|".join(f"(?P<{name}>{line})" for name, line in _LINES.items()).encode())


def writer_of(data: bytes) -> str | None:
    """None for an application's, which may quote any of them, or hold its own access lines."""
    lines = [line for line in data.rsplit(b"\n", 60)[-60:] if line[:1].strip()]
    counts = Counter(found.lastgroup for line in lines if (found := _ANY.match(line)))
    for name, count in counts.most_common(1):
        if count >= len(lines) * (1 if name == "access" else 0.25):
            return name
    return None
