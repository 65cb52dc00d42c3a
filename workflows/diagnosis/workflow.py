"""alert → kind → collect → assess → (collect more → assess) → model → claim verifier → report"""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from temporalio import workflow

from firsthand.activities.diagnosis.analysis import DiagnosisActivities
from firsthand.activities.diagnosis.collect import HostActivities
from firsthand.activities.diagnosis.messages import (
    AskInput,
    AssessInput,
    CollectInput,
    Plan,
    PlanInput,
    Reply,
    VerifyInput,
)
from firsthand.activities.diagnosis.model import ModelActivities
from firsthand.core.alert import Alert, Kind
from firsthand.core.budget import Budget, Spend
from firsthand.core.text import markdown
from firsthand.core.value import Value
from firsthand.diagnosis import prompts
from firsthand.diagnosis.capture import Capture, within_payload
from firsthand.diagnosis.conclude import conclude
from firsthand.diagnosis.fixed import Fixed
from firsthand.diagnosis.fleet import Route
from firsthand.diagnosis.report import Assessment, Diagnosis, ModelNote
from firsthand.integrations.linux.proposals import propose
from firsthand.integrations.prometheus.collectors.host_history import HistoryActivities
from firsthand.integrations.prometheus.series import HISTORY
from firsthand.workflows import ui
from firsthand.workflows.steps import NoWorker, OutOfBudget, StepFailed, Steps

NAME = "firsthand.diagnose"


class DiagnoseRequest(Value):
    format: int = 1
    alert: Alert
    budget: Budget = Budget()
    host_task_queue: str | None = None  # where the "host" role runs, if not on the workflow's
    recording: str | None = None  # a folder on the worker, read in place of the host
    on_call: bool = False  # from the gateway: only the fleet's hosts, and within [limits]
    again: bool = False  # after an action, when only a look at the present counts
    fixed: Fixed | None = None  # what that action was applied to


class Progress(Value):
    running: tuple[str, ...]


@workflow.defn(name=NAME)
class DiagnoseWorkflow:
    @workflow.init
    def __init__(self, request: DiagnoseRequest) -> None:
        self._request = request
        self._alert = request.alert
        self._steps = Steps(request.budget)
        self._plan: Plan | None = None
        self._captures: list[Capture] = []
        self._assessment = Assessment()
        self._model = ModelNote()
        self._tokens = 0

    @workflow.run
    async def run(self, request: DiagnoseRequest) -> Diagnosis:
        try:
            plan = await self._classify()
            await self._check(plan, plan.base, "base")
            if self._assessment.thin and plan.extended:
                await self._check(plan, plan.extended, "extended")
            if plan.model:
                await self._explain(plan)
        except OutOfBudget as limit:
            return self._report(exhausted=str(limit))
        except StepFailed as failure:
            return self._report(failure=str(failure))
        except asyncio.CancelledError:
            return self._report(cancelled=True)
        return self._report()

    @workflow.query(name="firsthand.progress")
    def progress(self) -> Progress:
        return Progress(running=tuple(self._steps.running))

    async def _classify(self) -> Plan:
        plan = await self._make_plan(None)
        if plan.classified_by == "none" and plan.model and not self._request.recording:
            with suppress(StepFailed, OutOfBudget):
                reply = await self._ask(plan, "classify", prompts.classification(self._alert))
                if kind := prompts.chosen_kind(reply.text):
                    plan = await self._make_plan(kind)
        return plan

    async def _make_plan(self, kind: Kind | None) -> Plan:
        wanted = PlanInput(
            key=self._key(f"plan/{kind or 'rules'}"),
            alert=self._alert,
            at=workflow.now(),
            kind=kind,
            **self._request.model_dump(include={"recording", "on_call", "again"}),
        )
        self._plan = await self._steps.run(
            DiagnosisActivities.plan, wanted, "choose collectors", seconds=30
        )
        if route := self._plan.route:
            self._alert = self._alert.model_copy(update={"host": route.host})
            if route.refusal:
                self._captures = [Capture.failed("host", route.refusal, unreachable=True)]
        if self._plan.model:
            self._model = ModelNote(
                status="skipped", name=self._plan.model, detail="The model was not asked."
            )
        return self._plan

    async def _check(self, plan: Plan, collectors: tuple[str, ...], stage: str) -> None:
        workflow.set_current_details(f"**Running**: it collects {markdown(', '.join(collectors))}")
        # All are awaited, so that none is still running when the budget ends the run.
        results = await asyncio.gather(
            *(self._collect(plan, name) for name in collectors), return_exceptions=True
        )
        if errors := [result for result in results if isinstance(result, BaseException)]:
            raise errors[0]
        self._captures = within_payload(
            self._captures + [r for r in results if isinstance(r, Capture)]
        )
        wanted = AssessInput(
            key=self._key(f"assess/{stage}"),
            alert=self._alert,
            plan=plan,
            captures=tuple(self._captures),
            fixed=self._request.fixed,
        )
        self._assessment = await self._steps.run(
            DiagnosisActivities.assess, wanted, f"assess the {stage} evidence", seconds=60
        )

    async def _collect(self, plan: Plan, name: str) -> Capture:
        recording = self._request.recording
        wanted = CollectInput(
            key=self._key(f"collect/{name}"),
            collector=name,
            alert=self._alert,
            window=plan.window,
            focus=self._assessment.focus,
            recording=recording,
            kind=plan.kind,
            over_ssh=bool(plan.route and plan.route.via == "ssh"),
            share_since=self._share_since(plan),
        )
        method: Callable[[Any, CollectInput], Awaitable[Capture]] = HostActivities.collect
        queue = self._request.host_task_queue or (plan.route or Route()).task_queue
        if recording or name == HISTORY:
            method, queue = (
                DiagnosisActivities.replay if recording else HistoryActivities.collect,
                None,
            )
        try:
            return await self._steps.run(
                method,
                wanted,
                f"collect {name}",
                seconds=180,
                cost=Spend(tool_cost=1),
                task_queue=queue,
            )
        except NoWorker as failure:
            return Capture.failed(name, f"{failure} on the task queue {queue}", unreachable=True)
        except StepFailed as failure:
            return Capture.failed(name, str(failure))

    def _share_since(self, plan: Plan) -> float | None:
        """No older than the alert. A second look counts as one only if it follows the first."""
        if plan.share_seconds is None:
            return None
        ends = [c.ended or 0 for c in self._captures if c.collector != HISTORY]
        fired = min(self._alert.starts_at or plan.at, plan.at)
        return max(workflow.now().timestamp() - plan.share_seconds, fired.timestamp(), *ends)

    async def _explain(self, plan: Plan) -> None:
        findings = self._assessment.findings
        if not (findings.hypotheses or findings.symptom_cites):
            return
        question = prompts.explanation(self._alert, findings, plan.model_tokens)
        reply, faults = Reply(), tuple[str, ...]()
        try:
            for attempt in ("explain", "explain again"):
                reply = await self._ask(plan, attempt, question, reply.text, faults)
                wanted = VerifyInput(
                    key=self._key(f"verify/{attempt}"), reply=reply, findings=findings
                )
                checked = await self._steps.run(
                    DiagnosisActivities.verify, wanted, "verify the model's claims", seconds=30
                )
                if checked.findings:
                    self._assessment = self._assessment.model_copy(
                        update={"findings": checked.findings}
                    )
                    self._model = ModelNote(
                        status="verified",
                        name=plan.model,
                        detail="Each claim was checked against its evidence.",
                        claims=checked.claims,
                    )
                    return
                faults = checked.faults
            self._model = ModelNote.unused(
                "dropped", plan.model, f"answer was dropped ({', '.join(checked.checks)})"
            )
        except StepFailed as failure:
            self._model = ModelNote.unused("unavailable", plan.model, f"call failed ({failure})")
        except OutOfBudget as limit:
            self._model = ModelNote.unused(
                "skipped", plan.model, f"call would pass the budget {limit}"
            )

    async def _ask(
        self,
        plan: Plan,
        step: str,
        question: prompts.ModelQuestion,
        earlier: str | None = None,
        faults: tuple[str, ...] = (),
    ) -> Reply:
        if workflow.patched("output-limit-within-budget"):
            left = self._steps.budget.max_tokens - self._steps.spent.tokens
            question = question.with_limit(plan.model_tokens, left - len(earlier or "") // 2)
        wanted = AskInput(
            key=self._key(f"model/{step}"),
            question=question,
            seconds=plan.model_seconds,
            earlier=earlier,
            faults=faults,
            capped=self._request.on_call,
        )
        estimate = question.cost + len(earlier or "") // 2
        reply = await self._steps.run(
            ModelActivities.ask,
            wanted,
            f"ask the model to {step}",
            seconds=plan.model_seconds + 15,
            cost=Spend(tokens=estimate),
        )
        self._steps.spent += Spend(tokens=reply.tokens - estimate)
        self._tokens += reply.tokens
        return reply

    def _key(self, step: str) -> str:
        alert = self._alert
        occurrence = [alert.name, alert.host, sorted(alert.labels.items()), str(alert.starts_at)]
        return f"{hashlib.sha256(json.dumps(occurrence).encode()).hexdigest()[:16]}/{step}"

    def _report(
        self, exhausted: str | None = None, failure: str | None = None, cancelled: bool = False
    ) -> Diagnosis:
        plan, steps = self._plan, self._steps
        kind = plan.kind if plan else "other"
        ending = conclude(self._alert, kind, self._assessment, exhausted, failure, cancelled)
        workflow.set_current_details(f"**{ending.status}**: {markdown(ending.reason)}")
        ui.label(stop=ending.status, host=self._alert.host, kind=kind)
        return Diagnosis(
            **dict(self._assessment.findings),
            **ending._asdict(),
            run=workflow.info().workflow_id,
            done=tuple(steps.done),
            not_done=() if self._assessment.findings.cause else ("name a verified cause",),
            tried=tuple(steps.failed),
            alert=self._alert,
            kind=kind,
            classified_by=plan.classified_by if plan else "none",
            at=plan.at if plan else workflow.now(),
            window=plan.window if plan else None,
            route=plan.route if plan else None,
            model=self._model.model_copy(update={"tokens": self._tokens}),
            proposal=propose(self._alert, self._assessment.findings)
            if plan and plan.classified_by == "rule"
            else None,
        )
