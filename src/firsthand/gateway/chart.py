"""A report's timeline: the integrations' curves and the run's moments, on one axis."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from firsthand.actions.report import ActionReport
from firsthand.core.times import from_seconds
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.report import Curve, Diagnosis

WIDTH, HEIGHT = 1000, 40


class DrawnCurve(NamedTuple):
    title: str
    last: str
    peak: str
    lines: list[str]  # SVG points; a gap in the scrapes parts two lines
    main: bool


class Moment(NamedTuple):
    at: datetime
    text: str
    x: float


class Timeline(NamedTuple):
    start: datetime
    end: datetime
    fired: float | None
    curves: list[DrawnCurve]
    moments: list[Moment]


def timeline(report: Diagnosis, action: ActionReport | None, captures: list[Capture]) -> Timeline:
    series, moments = _curves(captures), sorted(set(_moments(report, action)))
    times = [at.timestamp() for at, _ in moments] + [t for one in series for t, _ in one.points]
    start, end = min(times), max(max(times), min(times) + 1)

    def x(time: float) -> float:
        return round(WIDTH * (0.01 + 0.98 * (time - start) / (end - start)), 1)

    def draw(curve: Curve) -> DrawnCurve:
        points, step, values = curve.points, curve.step, [value for _, value in curve.points]
        low = min(0, *values)
        top = (max(curve.top, *values) - low) or 1
        stretches = groupby(
            enumerate(points), lambda p: round((p[1][0] - points[0][0]) / step) - p[0]
        )
        lines = [
            " ".join(
                f"{x(t)},{HEIGHT - 2 - (HEIGHT - 4) * (v - low) / top:.1f}" for _, (t, v) in stretch
            )
            for _, stretch in stretches
        ]
        return DrawnCurve(curve.title, curve.last, curve.peak, lines, curve.kind == report.kind)

    return Timeline(
        from_seconds(start),
        from_seconds(end),
        x(report.alert.starts_at.timestamp()) if report.alert.starts_at else None,
        sorted(map(draw, series), key=lambda curve: not curve.main),
        [Moment(at, text, x(at.timestamp())) for at, text in moments],
    )


def _curves(captures: list[Capture]) -> list[Curve]:
    by_name, curves = {capture.collector: capture for capture in captures if capture.raw}, []
    for make in (each for one in installed().all for each in one.curve_makers):
        with suppress(Exception):  # the page is whole without them
            curves += [curve for curve in make(by_name) if curve.points]
    return curves


def _moments(report: Diagnosis, action: ActionReport | None) -> Iterator[tuple[datetime, str]]:
    alert, subject = report.alert, report.cause.subject if report.cause else None
    after: Diagnosis | None = getattr(report, "after", None)
    since = report.window.start if report.window else report.at
    moments = [
        (alert.starts_at, "The alert fired"),
        (alert.ends_at, "The alert resolved"),
        (report.at, "Evidence was collected"),
        (after and after.at, "It was checked again"),
    ]
    if subject and subject.started and subject.started > since:
        moments.append((subject.started, f"pid {subject.pid} ({subject.command}) started"))
    moments += [(e.timestamp, f"{e.id}, from {e.source}") for e in report.evidence if e.quoted]
    if action and action.approval:
        moments.append((action.approval.at, f"{action.approval.by} approved the fix"))
    if action and action.verification:
        moments.append((action.verification.at, "The action was verified"))
    return ((at, text) for at, text in moments if at)
