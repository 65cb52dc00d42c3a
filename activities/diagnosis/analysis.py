"""The diagnosis activities that only compute: plan, replay, assess and verify."""

import asyncio
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from temporalio import activity
from temporalio.exceptions import ApplicationError

from firsthand.activities.diagnosis.messages import (
    AssessInput,
    CollectInput,
    Plan,
    PlanInput,
    VerifyInput,
    VerifyResult,
)
from firsthand.config.settings import Settings
from firsthand.core.errors import InputError, describe
from firsthand.core.times import from_seconds
from firsthand.diagnosis import claims, recording
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.case import Case, CaseCheck
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.fleet import route
from firsthand.diagnosis.report import Assessment
from firsthand.diagnosis.templates import template_for
from firsthand.integrations.prometheus.series import HISTORY
from firsthand.io.threads import with_heartbeats
from firsthand.parsers.alert_kinds import classify

T = TypeVar("T")

_WINDOW_STEP = 300  # seconds
_FORMERLY_EXTENDED = ("resample",)  # recordings of memory alerts from earlier releases hold it


class DiagnosisActivities:
    def __init__(
        self, settings: Settings, hypotheses: Sequence[CaseCheck], model: str | None
    ) -> None:
        self._settings = settings
        self._hypotheses = hypotheses
        self._model = model
        # Native code releases the GIL, so these threads parse side by side.
        self._pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="firsthand")

    @activity.defn(name="firsthand.plan")
    async def plan(self, wanted: PlanInput) -> Plan:
        settings = self._settings
        facts = self._recorded(Path(wanted.recording)) if wanted.recording else self._live(wanted)
        template = template_for(facts.kind, settings.templates)
        base = list(dict.fromkeys(template.base))
        extended = list(template.extended)
        if wanted.recording:
            held = recording.collectors(Path(wanted.recording))
            way, history = None, HISTORY in held
            extended += [name for name in held if name in _FORMERLY_EXTENDED]
        else:
            way = route(wanted.alert, settings.fleet, listed_only=wanted.on_call)
            history = bool(settings.prometheus.url and way.host) and not wanted.again
        refused = bool(way and way.refusal)
        shares = wanted.on_call and not wanted.again
        return Plan(
            **facts.model_dump(include={"at", "kind", "classified_by", "window"}),
            base=(*([] if refused else base), *[HISTORY] * history),
            extended=tuple(dict.fromkeys(n for n in extended if n not in base)),
            route=way,
            share_seconds=settings.limits.share_seconds if shares else None,
            model=None if refused else self._model,
            model_seconds=settings.model.timeout_seconds,
            model_tokens=settings.model.max_output_tokens,
        )

    def _live(self, wanted: PlanInput) -> recording.Manifest:
        alert = wanted.alert
        ruled = classify(alert, self._settings.kinds)
        # A rule fires some time after the onset, and its sender's clock may be ahead of ours.
        fired = min(alert.starts_at or wanted.at, wanted.at)
        ended = min(alert.ends_at or wanted.at, wanted.at) if alert.status == "resolved" else None
        start = fired - timedelta(minutes=self._settings.lookback_minutes)
        if wanted.on_call:  # so that a storm's alerts have one window, and share what is read in it
            start = from_seconds(start.timestamp() // _WINDOW_STEP * _WINDOW_STEP)
        return recording.Manifest(
            alert=alert,
            at=wanted.at,
            kind=ruled or wanted.kind or "other",
            classified_by="rule" if ruled else "model" if wanted.kind else "none",
            window=Window(start=start, end=ended),
        )

    def _recorded(self, folder: Path) -> recording.Manifest:
        try:
            return recording.load_manifest(folder)
        except InputError as error:
            raise ApplicationError(str(error), non_retryable=True) from None

    @activity.defn(name="firsthand.replay")
    async def replay(self, wanted: CollectInput) -> Capture:
        return await self._run(
            lambda: recording.load_capture(Path(wanted.recording or ""), wanted.collector)
        )

    @activity.defn(name="firsthand.assess")
    async def assess(self, wanted: AssessInput) -> Assessment:
        plan, captures = wanted.plan, {capture.collector: capture for capture in wanted.captures}
        settings = self._settings
        case = Case(
            wanted.alert, plan.kind, plan.window, settings.thresholds, captures, fixed=wanted.fixed
        )
        return await self._run(
            lambda: assess(case, self._hypotheses, plan.classified_by == "model", settings.kinds)
        )

    @activity.defn(name="firsthand.verify")
    async def verify(self, wanted: VerifyInput) -> VerifyResult:
        try:
            answer = claims.Explanation.model_validate_json(wanted.reply.text)
        except ValidationError as error:
            faults = [
                claims.Violation(
                    "form", f"The answer is not the JSON asked for: {describe(error)}."
                )
            ]
        else:
            faults = claims.verify(answer, wanted.findings)
        if wanted.reply.problem:
            faults = [claims.Violation(wanted.reply.problem, "Answer in full, and briefly.")]
        if faults:
            checks = tuple(dict.fromkeys(fault.check for fault in faults))
            return VerifyResult(checks=checks, faults=tuple(f.detail[:300] for f in faults[:10]))
        findings, accepted = claims.accept(answer, wanted.findings)
        return VerifyResult(findings=findings, claims=accepted)

    async def _run(self, work: Callable[[], T]) -> T:
        return await with_heartbeats(asyncio.get_running_loop().run_in_executor(self._pool, work))
