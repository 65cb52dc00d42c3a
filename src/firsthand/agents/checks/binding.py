"""Whether a sentence says only what its evidence says."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

_TOKEN = re.compile(r"(?:(?<![\w/-])[-/])?[a-z0-9](?:[\w.,:/@#+=%~?&-]*[a-z0-9])?", re.ASCII)
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?", re.ASCII)
_MARKS = str.maketrans("\u2010\u2012\u2013\u2212\u2018\u2019\u201c\u201d", "----''" + '""')
_NAME = re.compile(r"[\d_@/.]")  # what makes a token a number, an id, a path or an address


def tokens(text: str) -> list[str]:
    """Numbers come in one spelling, so that 1,200.00 is 1200."""
    return [
        f"{Decimal(token.replace(',', '')).normalize():f}"
        if len(token) < 25 and _NUMBER.fullmatch(token)
        else token
        for token in _TOKEN.findall(fold(text))
    ]


def fold(text: str) -> str:
    """One spelling of what phones, word processors and Chinese keyboards type differently."""
    return unicodedata.normalize("NFKC", text).casefold().translate(_MARKS)


def _signs(text: str) -> list[str]:
    """Letters outside ASCII count one by one, since Chinese has no spaces. So do symbols."""
    return [
        sign
        for sign in fold(text)
        if sign in "$%" or (not sign.isascii() and unicodedata.category(sign)[0] in "LNS")
    ]


def _values(data: Any) -> Iterator[str]:
    if isinstance(data, dict):  # a key such as web-1 is a name; one such as "disputed" says nothing
        yield from (key for key in data if _NAME.search(key.replace("_", "")))
    if isinstance(data, dict | list):
        for inner in data.values() if isinstance(data, dict) else data:
            yield from _values(inner)
    elif data is not None and not isinstance(data, bool):
        yield str(data)


def unbound(text: str, sources: Iterable[Any], vocabulary: str | None) -> list[str]:
    """Its numbers and names that no source holds; with a vocabulary, any other word too."""
    source = " ".join(value for data in sources for value in _values(data))
    known = set(tokens(source))
    if vocabulary is None:
        strange = [token for token in tokens(text) if _NAME.search(token) and token not in known]
    else:
        known |= {*tokens(vocabulary), *_signs(source + vocabulary)}
        strange = [token for token in (*tokens(text), *_signs(text)) if token not in known]
    return list(dict.fromkeys(strange))
