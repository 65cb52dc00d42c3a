"""Compiles a regular expression, which works on bytes, one line at a time.

The NFA is built with Python's private parser. If that has changed, `re` matches the pattern, with
the same results, but more slowly and not in linear time.
"""

import logging
import re
import zlib
from dataclasses import dataclass
from functools import cache, lru_cache

from firsthand.core.errors import InputError
from firsthand.engine import nfa
from firsthand.engine.nfa import Pattern, PatternTooLarge

# It holds each kind of node. A parser that gives one of them a new meaning changes its NFA.
_SAMPLE = rb"(?i)^\A(?-i:a[^b].[c-e\d][^\sf]\w\D\S\W)(gh|i|)j*k+?l{2,3}(?-i:m(?i:n))?\b\B\Z$"
_SAMPLE_CRC = 0x899D762A
_TOKEN = re.compile(
    rb"""(?sx)
      (?P<comment> \(\?\#[^)]*\) )
    | (?P<nonlinear> \(\?(?:<?[=!]|>|P=|\() | \\(?![0-7]{3})[1-9] )
    | (?P<flags> \(\?[a-zA-Z]+\) )
    | (?P<open> \( (?:\?P<[^>]*> | \?(?P<on>[a-zA-Z]*)(?:-(?P<off>[a-z]+))?:)? )
    | (?P<repeat> [*+?] | \{(?!\})(?P<least>\d*)(?:,(?P<most>\d*))?\} ) (?:\?|(?P<possessive>\+))?
    | \[\^?\]?(?:\\.|[^]\\])*+\] | \\x.. | \\[0-7]{1,3} | \\?.
    """
)
_NONLINEAR = (
    "back-references, look-around and atomic groups can't be matched in linear time; write it "
    "without them"
)


@lru_cache(maxsize=256)
def compile_pattern(text: str) -> Pattern:
    source = text.encode(errors="surrogateescape")  # as bytes that aren't UTF-8 come from a shell
    try:
        if pattern := _with_nfa(source):
            return pattern
        _refuse_if_costly(source, verbose=bool(re.compile(source).flags & re.VERBOSE))
    except (re.error, PatternTooLarge, RecursionError, OverflowError, ValueError) as error:
        raise InputError(f"The pattern {text!r} can't be used: {error}.") from None
    _warn_once()
    return Pattern(source)


def _with_nfa(source: bytes) -> Pattern | None:
    try:
        return nfa.build(source) if _parser_is_as_expected() else None
    except (PatternTooLarge, RecursionError):
        raise
    except Exception:  # the pattern's fault or the parser's: the public API tells which
        return None


@cache
def _parser_is_as_expected() -> bool:
    try:
        return _crc(nfa.build(_SAMPLE)) == _SAMPLE_CRC
    except Exception:
        return False


def _crc(pattern: Pattern) -> int:
    return zlib.crc32(b"".join(b"%d %d %d %b;" % step for step in pattern.steps))


@cache
def _warn_once() -> None:
    logging.getLogger("firsthand").warning(
        "This Python's parser of regular expressions is not one that Firsthand knows, so patterns "
        "are matched with `re`, which is slower. Upgrade Firsthand for full speed."
    )


@dataclass
class _Group:
    """Lower bounds of what `nfa.build` would count, as (steps, work) for each item."""

    verbose: bool
    branches: list[list[tuple[int, int]]]

    def cost(self) -> tuple[int, int]:
        steps, work = ([sum(item[n] for item in b) for b in self.branches] for n in (0, 1))
        return max(steps), max(work)


def _refuse_if_costly(source: bytes, verbose: bool) -> None:
    """Refuses from the text of a valid pattern what `nfa.build` would from its tree."""
    groups, at = [_Group(verbose, [[]])], 0
    while token := _TOKEN.match(source, at):
        group, at = groups[-1], token.end()
        items = group.branches[-1]
        if token["nonlinear"] or token["possessive"]:
            raise re.error(_NONLINEAR)
        if group.verbose and token[0] == b"#":
            at = source.find(b"\n", at) + 1 or len(source)
        elif token["open"]:
            on, off = (b"x" in (token[name] or b"") for name in ("on", "off"))
            groups.append(_Group((group.verbose or on) and not off, [[]]))
        elif token[0] == b")":
            groups.pop()
            groups[-1].branches[-1].append(group.cost())
        elif token[0] == b"|":
            group.branches.append([])
        elif token["repeat"]:
            least = int(token["least"] or 0)
            if least > nfa.MAX_STEPS:
                raise PatternTooLarge(nfa.TOO_MANY_REPEATS)
            times = int(token["most"] or token["least"] or 1)
            steps, work = items.pop()
            items.append((times * steps + times - least, times * (work + 1)))
        elif not (token["comment"] or token["flags"] or (group.verbose and token[0].isspace())):
            items.append((1, 0))
    steps, work = groups[0].cost()
    if work > nfa.MAX_WORK:
        raise PatternTooLarge(nfa.TOO_MUCH_WORK)
    if steps + 2 > nfa.MAX_STEPS:  # with the entry and the match
        raise PatternTooLarge(nfa.TOO_MANY_STEPS)
