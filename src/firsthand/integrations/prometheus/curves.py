"""Prometheus's series, for the page's timeline."""

from collections.abc import Iterator, Mapping

from firsthand.core.alert import OTHER
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.report import Curve
from firsthand.integrations.prometheus import prometheus
from firsthand.integrations.prometheus.series import (
    EXPRESSION,
    HISTORY,
    MEASURES,
    ExpressionHistory,
    History,
)


@prometheus.curves
def of_the_host(captures: Mapping[str, Capture]) -> Iterator[Curve]:
    if HISTORY not in captures:
        return
    history = History(**captures[HISTORY].frames()[-1].facts)
    for name, points in history.series.items():
        measure = MEASURES[name]
        yield Curve(
            title=measure.title,
            points=points,
            step=history.step,
            last=measure.words(points[-1][1]),
            peak=measure.words(max(value for _, value in points)),
            top=measure.rise if measure.unit == "bytes" else 1,
            kind=name,
        )


@prometheus.curves
def of_the_expression(captures: Mapping[str, Capture]) -> Iterator[Curve]:
    if EXPRESSION not in captures:
        return
    history = ExpressionHistory(**captures[EXPRESSION].frames()[-1].facts)
    if points := history.values:
        yield Curve(
            title="the alert's own value",
            points=points,
            step=history.step,
            last=f"{points[-1][1]:g}",
            peak=f"{max(value for _, value in points):g}",
            kind=OTHER,
        )
