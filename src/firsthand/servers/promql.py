"""Puts text into a PromQL query safely."""

import json
import re


def quoted(text: str) -> str:
    """A PromQL string. Its escapes are a superset of JSON's, but for surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)


def exactly_or_absent(value: str) -> str:
    """A pattern for a label that has this value, or none."""
    return quoted(f"{literal(value)}|")


def literal(text: str) -> str:
    """RE2 lets any punctuation be escaped."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)
