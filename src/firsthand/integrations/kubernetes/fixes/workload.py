"""What rolling back, restarting and scaling share."""

import time
from abc import abstractmethod
from contextlib import suppress
from typing import TypeVar

from firsthand.actions.interface import Check, Operation
from firsthand.integrations.kubernetes.api import Api, NoAnswer, Refused
from firsthand.integrations.kubernetes.fixes import rollouts, waiting
from firsthand.integrations.kubernetes.fixes.action import Plan
from firsthand.integrations.kubernetes.fixes.budgets import Disruption, check_budgets
from firsthand.integrations.kubernetes.fixes.errors import Objection
from firsthand.integrations.kubernetes.fixes.params import OnWorkload
from firsthand.integrations.kubernetes.fixes.patching import PatchAction
from firsthand.integrations.kubernetes.fixes.pods import (
    evict,
    is_leaving,
    pods_of,
    ready,
    wanted,
    why_not_ready,
)
from firsthand.integrations.kubernetes.objects import Obj, manager_of

W = TypeVar("W", bound=OnWorkload)

_OBSERVE_SECONDS = 20


class WorkloadAction(PatchAction[W]):
    @abstractmethod
    def change(self, api: Api, workload: Obj, params: W) -> Plan:
        """The plan for a workload that is neither paused nor being deleted."""

    def pin(self, obj: Obj) -> str:
        return f"{obj.uid}/{obj.get('metadata.generation')}"

    def plan(self, api: Api, obj: Obj, params: W) -> Plan:
        if is_leaving(obj):
            raise Objection(f"{obj} is being deleted.")
        if obj.get("spec.paused"):
            resume = f"kubectl rollout resume {obj.ref.kubectl}"
            raise Objection(f"{obj} is paused, so no rollout would finish. Run `{resume}` first.")
        return self.change(api, obj, params)

    def follow_up(self, api: Api, writer: Api, obj: Obj, plan: Plan) -> None:
        """If this fails, the rollout stalls, and `check` names the pod."""
        deadline = time.monotonic() + _OBSERVE_SECONDS
        with suppress(Refused, NoAnswer):
            # Until the controller has seen the patch, it would make the same pod again.
            while plan.blocking and (now := api.get(obj.ref)) and not rollouts.is_observed(now):
                if time.monotonic() > deadline:
                    return
                time.sleep(0.2)
        for pod in plan.blocking:
            with suppress(Refused, NoAnswer):
                evict(writer, pod)

    def check(self, api: Api, obj: Obj, op: Operation[W]) -> Check:
        def read() -> waiting.Progress | Check:
            now = self.still_patched(api, op)
            return rollouts.progress(now) if now else self.undone(op)

        own = obj.get("spec.progressDeadlineSeconds", waiting.STALL_SECONDS)
        stall = op.params.stall_seconds or min(own, waiting.STALL_SECONDS)
        settle = self.ops.settle_seconds
        return waiting.wait_for(read, lambda: why_not_ready(api, obj), stall, settle)


def check_unmanaged(workload: Obj, change: str) -> None:
    if manager := manager_of(workload):
        raise Objection(
            f"{workload} belongs to {manager.name}, which would undo this. "
            f"Make the change ({change}) {manager.where}."
        )
    if owner := workload.owner:
        raise Objection(
            f"{workload} belongs to {owner}, which would undo this. "
            f"Make the change ({change}) there."
        )


def plan_rollout(api: Api, workload: Obj, keeps: str | None = None) -> tuple[str, list[Obj]]:
    """What a new template does to the pods, and which of them would block it. Raises Objection.

    The pods that have the revision hash `keeps` already run that template.
    """
    if setting := rollouts.held_back_by(workload):
        raise Objection(f"{workload} has {setting}, so its pods would not all be replaced.")
    pods = pods_of(api, workload)
    label = "pod-template-hash" if workload.kind == "Deployment" else "controller-revision-hash"
    replaced = [pod for pod in pods if not keeps or pod.labels.get(label) != keeps]
    taken, most = ready(replaced), rollouts.most_unavailable(workload)
    if most:
        # The controller ends a ready pod only while that leaves this many.
        fewest = wanted(workload) - most
        check_budgets(api, Disruption(taken, drop=len(ready(pods)) - fewest))
    pace = f"with at most {most} down at once" if most else "each once its successor is ready"
    text = f"It replaces {len(replaced)} of {len(pods)} pod(s), "
    text += f"{len(taken)} of them ready, {pace}." if taken else "and none that is ready."
    blocking = [pod for pod in replaced if not pod.holds("Ready")]
    if not blocking or not rollouts.waits_for_unready_pods(workload):
        return text, []
    names = ", ".join(pod.name for pod in blocking[:5]) + ", …" * (len(blocking) > 5)
    return (
        f"{text} It evicts {names}, since a StatefulSet waits for a pod that isn't ready.",
        blocking,
    )
