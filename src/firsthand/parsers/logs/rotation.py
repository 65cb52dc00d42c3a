"""Knows a log's rotated files by their names."""

import glob
import posixpath
import re
from functools import lru_cache

_DATE = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[-_.T]?\d+)*"
_PACKED = r"(?:\.(?:gz|bz2|xz|zst))?"


def pattern_for(path: str) -> str:
    """A glob that the log's rotated files match, among others."""
    return glob.escape(posixpath.splitext(path)[0]) + "?*"


def is_rotation(path: str, live: str) -> bool:
    """As app.log.1, app.log.2.gz, app.log-20260302 and app-2026-03-02.log are of app.log."""
    return path != live and bool(_rotations(live).fullmatch(path))


@lru_cache(maxsize=256)
def _rotations(live: str) -> re.Pattern[str]:
    stem, ending = map(re.escape, posixpath.splitext(live))
    after = rf"{stem}{ending}(?:\.\d+|\.old|[-_.]{_DATE})?"
    inside = rf"{stem}(?:\.\d+|[-_.]{_DATE}){ending}"
    return re.compile(f"(?:{after}|{inside}){_PACKED}")
