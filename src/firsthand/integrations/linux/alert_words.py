"""The kind of a host's symptom that an alert's words suggest."""

import re

from firsthand.core.alert import Alert
from firsthand.core.text import words_of

_STORE = r"(?:disks?|file ?systems?|fs|volumes?|partitions?|storage|drives?|mounts?|pvc?)"
_FILLING = r"(?:space|full|fill\w*|usage|used|free|capacity|quota|low|utili[sz]ation)"


def _both(one: str, other: str) -> str:
    return rf"\b{one}\b.*\b{other}\b|\b{other}\b.*\b{one}\b"


# The first match wins, so the narrower meaning of a word stands before the wider.
_RULES: list[tuple[str, str]] = [
    (
        "other",
        r"under ?utili[sz]ed|\busage low\b|temperature|\bhot\b|thermal|\bedac\b|\becc\b|\braid\b",
    ),
    ("other", r"\bsmart\b|\bsectors?\b|\bclock\b|\bntp\b|\bcert\w*|zombie|\bgpu\b|\bno ?data\b"),
    ("oom", r"\boom\w*|out of memory kill|内存溢出"),
    ("inodes", r"\bi ?nodes?\b|" + _both(_STORE, "files")),
    (
        "fd",
        r"file ?(?:descriptor|handle)|\bfds?\b|open files|\bnofile\b|\bfile ?(?:max|nr)\b"
        "|句柄|文件描述符",
    ),
    ("disk_io", r"\bio ?wait\b|\biops\b|磁盘.*(?:io|读写)"),
    (
        "disk_io",
        _both(
            _STORE, r"(?:i ?o|latency|reads?|writes?|throughput|busy|queue|await|saturat\w*|util)"
        ),
    ),
    (
        "disk_space",
        _both(_STORE, _FILLING)
        + r"|\bdisk ?(?:space|full|usage|pressure)|no space|\benospc\b|磁盘",
    ),
    ("memory", r"\bmem\b|memory|\bswap\w*|\bram\b|\brss\b|\bheap\b|\bpages? faults?\b|内存"),
    ("load", r"\bload ?(?:avg|average|1|5|15)\b|system (?:load|saturation)|run ?queue|负载"),
    ("cpu", r"cpu|\bprocessor\b|context switch|\bsteal\b"),
    ("load", r"^(?!.*\b(?:balanc|page|config|test|fail)).*\bload\b"),
    (
        "network",
        r"network|\bnet\b|\btcp\b|\budp\b|conntrack|retrans|packet|\bbond\w*|\bsockets?\b|\bnic\b",
    ),
    ("network", r"\binterface\b|bandwidth|(?:close|time) wait|listen (?:overflow|queue|drop)"),
    ("network", r"\bicmp\b|\bping\b|网络"),
    ("disk_io", r"\bi ?o\b"),
    ("service_down", r"\bdown\b|crash|\bdead\b|not (?:running|ready|responding|active)"),
    ("service_down", r"unreachable|unavailable"),
    ("service_down", r"\bunhealthy\b|\brestart(?:s|ed|ing)?\b|宕机|不可用"),
    (
        "service_down",
        _both(
            r"(?:service|unit|process|probe|daemon|target|endpoint)",
            r"(?:fail\w*|stopped|missing|inactive|absent)",
        ),
    ),
    ("disk_space", r"^(?:\w+ )?disk(?: alert| warning| critical)?$"),
]


def guess(alert: Alert) -> tuple[str, str] | None:
    """The kind that its words suggest, and the text in which they stand."""
    # The name is the best witness; a description may mention anything.
    texts = [alert.name, alert.label("__name__", "metric", "resource", "check", "chart")]
    texts += [alert.annotations.get(key) for key in ("summary", "title", "description", "message")]
    for text in filter(None, texts):
        words = words_of(text[:300])
        for kind, pattern in _RULES:
            if re.search(pattern, words):
                return kind, text[:300]
    return None
