"""Checks a sentence word by word against the evidence that it cites."""

import re
from collections.abc import Sequence
from itertools import pairwise

from firsthand.diagnosis.vocabulary import BLAMING, stem

_TOKEN = re.compile(
    r"\d+(?:\.\d+)?(?: ?(?:%|[kmgtp]i?b\b|b\b)(?:/s)?)(?!\w)"  # an amount with its unit
    r"|[\w/][\w/.:@+-]*(?<![.:-])"  # a word, a number or a path
    r"|[^\s,.;:()'\"`-]"  # any other sign but plain punctuation
)
_IDS = ("pid", "port")
_MODES = ("user", "kernel", "steal", "wait")
_NEGATIONS = {"no", "not", "nothing", "never"}


def tokens(text: str) -> list[str]:
    text = re.sub(r"['\u2019]s\b", "", text.lower()).replace(" percent", "%")
    return [token.replace(" ", "") for token in _TOKEN.findall(text)]


def ungrounded(
    words: list[str], cited: Sequence[str], key: str, vocabulary: frozenset[str]
) -> list[str]:
    """What `words` say that the cited texts don't. `key` is the evidence that names the culprit.

    Numbers, paths and names must stand there exactly; other words by their stem.
    """
    texts = [tokens(text) for text in cited]
    exact = {word for text in texts for word in text}
    # Evidence also mentions bystanders, so a sentence that lays blame has fewer words to use.
    blames = any(stem(word) in BLAMING for word in words)
    nameable = set(tokens(key)) & exact if blames else exact
    stems = {stem(word) for word in nameable if word.isalpha()} | vocabulary
    stray = [w for w in words if not (stem(w) in stems if w.isalpha() else w in exact)]
    stray += _misplaced([w for w in words if w in _MODES or stem(w) not in vocabulary], texts)
    # "No process bears that name" must not become "a process bears that name".
    if _NEGATIONS & exact and not _NEGATIONS.intersection(words):
        stray.append("anything positive (keep its negation)")
    return list(dict.fromkeys(stray))


def _misplaced(words: list[str], texts: list[list[str]]) -> list[str]:
    """Numbers that the evidence holds, but for something else: "kernel 100%" for "user 100%"."""
    pairs = {pair for text in texts for pair in pairwise(text) if pair[1][0].isdigit()}
    padded = ["", *words, ""]
    uses = [use for use in zip(words, padded, padded[2:], strict=False) if use[0] in dict(pairs)]
    wrong = [
        f"{word} {after}"
        for word, _, after in uses
        if word in _IDS and after[:1].isdigit() and (word, after) not in pairs
    ]
    # A mode needs its figure. A sentence puts these all before their words, or all after.
    modes = [use for use in uses if use[0] in _MODES]
    if not any(all((use[0], use[side]) in pairs for use in modes) for side in (1, 2)):
        wrong += [f"{word} without its own figure" for word, _, _ in modes]
    return wrong
