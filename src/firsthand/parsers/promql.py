"""What an alert's PromQL expression measures."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import promql_parser as promql

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_FILTERS = ("and", "unless")
_OPERATION = re.compile(r"(?i)[-([+*/%^<>]|[=!]=|\b(?:and|or|unless|atan2)\b")
_MAX_OPERATIONS = 200  # the parser recurses, and a deep enough nest would overflow its stack


class Expression(NamedTuple):
    metrics: tuple[str, ...]  # without those that only filter or label the result
    value: str | None  # the part that is held against a threshold


def read_expression(text: str | None) -> Expression | None:
    """None if it is no PromQL, as a Loki rule's isn't."""
    if not text or len(_OPERATION.findall(text)) > _MAX_OPERATIONS:
        return None
    try:
        tree = promql.parse(text)
    except ValueError:
        return None
    return Expression(tuple(dict.fromkeys(_measured(tree))), _value(tree))


def _measured(node: Any) -> Iterator[str]:
    if isinstance(node, promql.VectorSelector):
        named = (m.value for m in node.matchers.matchers if m.name == "__name__")
        yield node.name or next(named, "{}")
    elif isinstance(node, promql.MatrixSelector):
        yield from _measured(node.vector_selector)
    elif isinstance(node, promql.BinaryExpr):
        yield from _measured(node.lhs)
        if not _only_selects(node):
            yield from _measured(node.rhs)
    elif isinstance(node, promql.Call):
        for argument in node.args:
            yield from _measured(argument)
    elif hasattr(node, "expr"):
        yield from _measured(node.expr)


def _only_selects(node: Any) -> bool:
    """Whether the right side only picks series of the left, or lends them labels."""
    if str(node.op) in _FILTERS:
        return any(_measured(node.lhs))
    joins = node.modifier and node.modifier.card == promql.VectorMatchCardinality.ManyToOne
    return bool(joins and str(node.op) == "*")


def _value(node: Any) -> str | None:
    if isinstance(node, promql.ParenExpr):
        return _value(node.expr)
    if not isinstance(node, promql.BinaryExpr):
        return None
    if str(node.op) not in _COMPARISONS:
        return _value(node.lhs) if _only_selects(node) else None
    side = next((side for side in (node.lhs, node.rhs) if any(_measured(side))), None)
    return None if side is None else _value(side) or str(side)
