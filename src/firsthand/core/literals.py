"""Takes the values out of SQL, and out of errors that quote SQL or stored data."""

import re

_LITERAL = r"""
    (?P<name>`[^`]*`|{names})
    | /\*.*?(?:\*/|\Z) | --\s[^\n]*                       # comments may hold values too
    | \$(?P<tag>(?:[^\W\d]\w*)?)\$.*?(?:\$(?P=tag)\$|\Z)
    | (?<!\w)[Ee]'(?:[^'\\]|\\.?|'')*+(?:'|\Z)
    | {strings}
    | (?<![\w$])\d[\w.]*(?:(?<=[Ee])[-+]\d+)?
"""
_ESCAPING = r"""'(?:[^'\\]|\\.?|'')*+(?:'|\Z) | "(?:[^"\\]|\\.?|"")*+(?:"|\Z) | \#[^\n]*"""
# A text may have been cut inside a literal, which then runs to its end.
_STANDARD = re.compile(
    _LITERAL.format(names='"[^"]*"', strings=r"'(?:[^']|'')*+(?:'|\Z)"), re.X | re.S
)
_MYSQL = re.compile(_LITERAL.format(names="(?!)", strings=_ESCAPING), re.X | re.S)
_LIST = re.compile(r"\?(?:, ?\?)+")
_STATEMENT = re.compile(
    r"(?i)\b(?:select\s.{1,500}?\sfrom\s|select\s+[\w.]+\(|insert\s+(?:ignore\s+)?into\s"
    r"|update\s+\S+\s+set\s|delete\s+from\s)|\b(?-i:STATEMENT|LINE \d+|SQL|QUERY): |\bstatement="
)
_QUOTED_DATA = re.compile(
    r"(?i)(\)=\(|Failing row contains \(|Duplicate entry |\[parameters: |\bparameters?:? \$\d+ = "
    r"|invalid input (?:syntax|value) for [^:]{1,80}: |Incorrect \w+ value: |to use near "
    r"|syntax error at or near |with args beginning with: |Command # \d+ \(\w+ )[^\n]*"
)


def without_literals(sql: str, mysql: bool = False) -> str:
    """`a = 'x' AND b IN (1, 2)` becomes `a = ? AND b IN (?)`. In MySQL, "x" is a value too."""

    def masked(found: re.Match[str]) -> str:
        return found["name"] or (" " if found[0][0] in "/-#" else "?")

    text = (_MYSQL if mysql else _STANDARD).sub(masked, sql)
    return _LIST.sub("?", " ".join(text.split()))


def without_data(error: str) -> str:
    """A logged error, without the values in the statement or the row that it quotes."""
    if statement := _STATEMENT.search(error):
        # Either dialect may have written it, so double quotes count as a value's.
        error = error[: statement.start()] + without_literals(error[statement.start() :], True)
    return _QUOTED_DATA.sub(r"\1?", error)
