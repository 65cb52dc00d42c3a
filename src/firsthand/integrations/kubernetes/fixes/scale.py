"""Sets a workload's replicas."""

from firsthand.integrations.kubernetes import kubernetes
from firsthand.integrations.kubernetes.api import Api
from firsthand.integrations.kubernetes.fixes import rollouts
from firsthand.integrations.kubernetes.fixes.action import Plan
from firsthand.integrations.kubernetes.fixes.budgets import Disruption, check_budgets
from firsthand.integrations.kubernetes.fixes.errors import Objection
from firsthand.integrations.kubernetes.fixes.params import ScaleWorkload
from firsthand.integrations.kubernetes.fixes.pods import pods_of, ready, wanted
from firsthand.integrations.kubernetes.fixes.workload import WorkloadAction, check_unmanaged
from firsthand.integrations.kubernetes.objects import Obj

_CLAIMS_WHEN_SCALED = "spec.persistentVolumeClaimRetentionPolicy.whenScaled"


@kubernetes.action
class ScaleAction(WorkloadAction[ScaleWorkload]):
    params = ScaleWorkload

    def state_of(self, obj: Obj) -> object:
        return wanted(obj)

    def change(self, api: Api, workload: Obj, params: ScaleWorkload) -> Plan:
        old, new = wanted(workload), params.replicas
        if old == new:
            raise Objection(f"{workload} has {new} replica(s) already.")
        check_unmanaged(workload, f"replicas: {old} → {new}")
        _check_no_autoscaler(api, workload)
        summary = f"{workload} goes from {old} to {new} replica(s)."
        if new < old:
            disruption = _scale_down(workload, pods_of(api, workload), new)
            check_budgets(api, disruption)
            summary += f" That ends up to {disruption.drop} ready pod(s)"
            summary += "." if new else ", and leaves none to serve."
        if new < old and workload.get(_CLAIMS_WHEN_SCALED) == "Delete":
            summary += " Their volume claims are deleted too, and the data may be lost."
        patch = [{"op": "add", "path": "/spec/replicas", "value": new}]
        return Plan(summary, patch, state=new)


def _check_no_autoscaler(api: Api, workload: Obj) -> None:
    if not wanted(workload):  # an autoscaler leaves a workload alone while it is at zero
        return
    for scaler in api.items("HorizontalPodAutoscaler", workload.namespace):
        scaled = scaler.get("spec.scaleTargetRef")
        if scaler.refers_to(scaled["kind"], scaled["name"]) == workload.ref:
            raise Objection(
                f"{scaler} sets the replicas of {workload}, and would undo this. "
                "Change its minReplicas or maxReplicas instead."
            )


def _scale_down(workload: Obj, pods: list[Obj], replicas: int) -> Disruption:
    healthy, removed = ready(pods), wanted(workload) - replicas
    if workload.kind == "StatefulSet":  # it ends the last pods, whatever their health
        first = workload.get("spec.ordinals.start", 0)
        kept = {f"{workload.name}-{first + index}" for index in range(replicas)}
        taken = [pod for pod in healthy if pod.name not in kept]
        return Disruption(taken, len(taken), removed)
    # A Deployment ends unready pods first, but during a rollout it shrinks each ReplicaSet.
    rolling = len({pod.labels.get("pod-template-hash") for pod in pods}) > 1
    fewest = max(0, replicas - rollouts.most_unavailable(workload)) if rolling else replicas
    drop = max(0, len(healthy) - fewest)
    return Disruption(healthy if drop else [], drop, removed)
