"""Puts text into a PromQL query safely."""

import json
import re
from collections.abc import Iterable

# Kubernetes makes up the ends of pod names from these, so that they spell no word.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
# The pod of a Deployment; of a DaemonSet or Job; of a StatefulSet; or of nothing.
POD_NAME = rf"(.+?)(-{_RANDOM}{{6,10}}-{_RANDOM}{{5}}|-{_RANDOM}{{5}}|-[0-9]+)?"


def quoted(text: str) -> str:
    """A PromQL string. Its escapes are a superset of JSON's, but for surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)


def exactly_or_absent(value: str) -> str:
    """A pattern for a label that has this value, or none."""
    return quoted(f"{literal(value)}|")


def any_of(values: Iterable[str]) -> str:
    """A pattern for a label that has one of these values."""
    return quoted("|".join(map(literal, values)))


def literal(text: str) -> str:
    """RE2 lets any punctuation be escaped."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)
