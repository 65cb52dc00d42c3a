"""The model's two parts in a diagnosis: to guess an unknown kind, and to explain the findings."""

from contextlib import suppress

from temporalio import workflow

from firsthand.activities.diagnosis.analysis import DiagnosisActivities
from firsthand.activities.diagnosis.messages import AskInput, Reply, VerifyInput
from firsthand.activities.diagnosis.model import ModelActivities
from firsthand.core.budget import Spend
from firsthand.diagnosis import prompts
from firsthand.diagnosis.planning import Plan
from firsthand.diagnosis.report import Findings, ModelNote
from firsthand.workflows.diagnosis import format_1
from firsthand.workflows.diagnosis.examination import Examination
from firsthand.workflows.steps import OutOfBudget, StepFailed, Steps


class ModelCalls:
    def __init__(self, examination: Examination, steps: Steps, on_call: bool) -> None:
        self._examination, self._steps, self._on_call = examination, steps, on_call
        self._note: ModelNote | None = None
        self._tokens = 0

    @property
    def note(self) -> ModelNote:
        note, plan = self._note, self._examination.plan
        if not note and plan and plan.model:
            note = ModelNote(status="skipped", name=plan.model, detail="The model was not asked.")
        return (note or ModelNote()).model_copy(update={"tokens": self._tokens})

    async def classify(self, plan: Plan) -> Plan:
        """The plan for the kind that it guesses, or else the one that was given."""
        kinds = format_1.host_kinds(plan)
        with suppress(StepFailed, OutOfBudget):
            question = prompts.classification(self._examination.alert, kinds)
            reply = await self._ask(plan, "classify", question)
            if kind := prompts.chosen_kind(reply.text, kinds):
                return await self._examination.make_plan(kind)
        return plan

    async def explain(self, plan: Plan, findings: Findings) -> Findings:
        """The findings, with the model's choice among equal causes if its answer passed."""
        if not (findings.hypotheses or findings.symptom_cites):
            return findings
        question = prompts.explanation(self._examination.alert, findings, plan.model_tokens)
        reply, faults = Reply(), tuple[str, ...]()
        try:
            for attempt in ("explain", "explain again"):
                reply = await self._ask(plan, attempt, question, reply.text, faults)
                wanted = VerifyInput(
                    key=self._examination.key(f"verify/{attempt}"), reply=reply, findings=findings
                )
                checked = await self._steps.run(
                    DiagnosisActivities.verify, wanted, "verify the model's claims", seconds=30
                )
                if checked.findings:
                    self._note = ModelNote(
                        status="verified",
                        name=plan.model,
                        detail="Each claim was checked against its evidence.",
                        claims=checked.claims,
                    )
                    return checked.findings
                faults = checked.faults
            self._note = ModelNote.unused(
                "dropped", plan.model, f"answer was dropped ({', '.join(checked.checks)})"
            )
        except StepFailed as failure:
            self._note = ModelNote.unused("unavailable", plan.model, f"call failed ({failure})")
        except OutOfBudget as limit:
            self._note = ModelNote.unused(
                "skipped", plan.model, f"call would pass the budget {limit}"
            )
        return findings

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
            key=self._examination.key(f"model/{step}"),
            question=question,
            seconds=plan.model_seconds,
            earlier=earlier,
            faults=faults,
            capped=self._on_call,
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
