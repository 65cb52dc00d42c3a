"""Asks Prometheus for an alert's own expression: which series carry it, and since when."""

import time
from functools import reduce

from firsthand.core.alert import Alert
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Unavailable
from firsthand.integrations.prometheus import prometheus
from firsthand.integrations.prometheus.series import EXPRESSION, Carrier, ExpressionHistory
from firsthand.io import web
from firsthand.parsers.promql import read_expression
from firsthand.servers.prometheus import Queries, Row, span_of
from firsthand.servers.promql import quoted

_POINTS = 60  # its cost is not known, so it is evaluated seldom
_MAX_SERIES = 20


def _is_wanted(request: Request) -> bool:
    return bool(request.settings.prometheus.url and read_expression(request.alert.expression))


@prometheus.query(
    EXPRESSION, when=_is_wanted, seconds=lambda settings: settings.prometheus.timeout_seconds
)
async def collect(request: Request) -> CollectorResult:
    alert, expression = request.alert, read_expression(request.alert.expression)
    if not expression:
        raise Unavailable("the alert's expression is no PromQL")
    queries, span = Queries(request.settings.prometheus), span_of(request.window, _POINTS)
    try:
        rows = await queries.need("the expression", alert.expression or "", span)
    except web.Failed as error:
        raise Unavailable(f"{error}; check prometheus.url and the alert's rule") from None
    # The alert's own series first, and then those that are true now.
    rows.sort(key=lambda row: (not _is_own(row, alert), -row[1][-1][0]))
    own = [row for row in rows if _is_own(row, alert)]
    values = list[Row]()
    if own and expression.value:
        values = await queries.ask("its value", _of_series(expression.value, own[0][0]), span)
    history = ExpressionHistory(
        start=span["start"],
        end=span["end"],
        step=span["step"],
        carriers=[
            Carrier(labels=labels, times=[at for at, _ in points], own=(labels, points) in own)
            for labels, points in rows[:_MAX_SERIES]
        ],
        true_now=sum(points[-1][0] > span["end"] - span["step"] / 2 for _, points in rows),
        values=values[0][1] if len(values) == 1 else [],
    )
    coverage = f"evaluated the alert's expression {span['step']:g} s apart, for {len(rows)} series"
    frame = Frame(time.time(), facts=history.model_dump())
    return CollectorResult([frame], coverage, queries.blind())


def _is_own(row: Row, alert: Alert) -> bool:
    """The alert has the series' labels, unless it was typed by hand."""
    labels = {name: value for name, value in row[0].items() if name != "__name__"}
    return all(alert.labels.get(name, value) == value for name, value in labels.items())


def _of_series(query: str, labels: dict[str, str]) -> str:
    """Only the series with these labels, so that the answer stays small in any fleet."""
    names = [name for name in labels if name.isidentifier() and name != "__name__"]

    def with_label(vector: str, name: str) -> str:
        value = quoted(labels[name].replace("$", "$$"))
        return f'label_replace({vector}, "{name}", {value}, "", "")'

    return f"({query}) and on ({', '.join(names)}) {reduce(with_label, names, 'vector(1)')}"
