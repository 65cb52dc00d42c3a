"""Evicts one pod, so that its controller makes another."""

from firsthand.actions.interface import Check, Operation, Receipt
from firsthand.integrations.kubernetes import kubernetes
from firsthand.integrations.kubernetes.api import Api, Refused
from firsthand.integrations.kubernetes.fixes import pods, waiting
from firsthand.integrations.kubernetes.fixes.action import KubernetesAction, Plan
from firsthand.integrations.kubernetes.fixes.budgets import Disruption, check_budgets
from firsthand.integrations.kubernetes.fixes.errors import Objection
from firsthand.integrations.kubernetes.fixes.params import WORKLOADS, EvictPod
from firsthand.integrations.kubernetes.objects import Obj, Ref


@kubernetes.action
class EvictAction(KubernetesAction[EvictPod]):
    """The pod takes any record with it, so its uid stands in for the key: it can end only once."""

    params = EvictPod

    def plan(self, api: Api, obj: Obj, params: EvictPod) -> Plan:
        if pods.is_leaving(obj):
            raise Objection(f"{obj} is being deleted already.")
        if not obj.owner:
            raise Objection(f"{obj} has no controller, so nothing would replace it.")
        if obj.owner.kind == "Node":
            raise Objection(f"{obj} is a static pod. Change its manifest on {obj.owner}.")
        workload = _workload_of(api, obj.owner)
        owner = workload.ref if workload else obj.owner
        self.check_unprotected(owner)
        check_budgets(api, Disruption(pods.ready([obj]), drop=1))
        health = "ready" if obj.holds("Ready") else "not ready"
        summary = (
            f"{obj} of {owner}, on {obj.get('spec.nodeName', 'no node')}, is {health}. It ends"
        )
        scratch = [volume["name"] for volume in obj.each("spec.volumes") if "emptyDir" in volume]
        summary += f", and loses the data in {', '.join(scratch)}." if scratch else "."
        if not workload or pods.has_ended(obj):
            return Plan(summary)
        others = sum(pod.uid != obj.uid for pod in pods.ready(pods.pods_of(api, workload)))
        summary += f" {others} other pod(s) are ready until it is replaced."
        return Plan(summary, facts={"workload": owner.id, "others_ready": others})

    def send(self, writer: Api, obj: Obj, plan: Plan, op: Operation[EvictPod], trial: bool) -> None:
        try:
            pods.evict(writer, obj, trial)
        except Refused as error:
            # It has the status of a rate limit, or with two budgets that of a server's fault.
            if "disruptionbudget" not in str(error).lower().replace(" ", ""):
                raise
            why = f"The API server won't evict {obj}: {error}"
            if error.status == 429 and not obj.holds("Ready"):
                why += " Set the budget's unhealthyPodEvictionPolicy to AlwaysAllow."
            raise Objection(why) from None

    def lookup(self, op: Operation[EvictPod]) -> Receipt | None:
        if not op.seen.identity:  # nothing has been sent
            return None
        with self.connected() as api:
            pod = _evicted(api, op)
        return Receipt(ref=op.id) if not pod or pods.is_leaving(pod) else None

    def verify(self, op: Operation[EvictPod], receipt: Receipt) -> Check:
        facts, name = op.seen.facts, op.params.ref
        with self.connected() as api:

            def workload() -> Obj | None:
                return api.get(Ref.read(facts["workload"])) if "workload" in facts else None

            def read() -> waiting.Progress:
                if _evicted(api, op):
                    return waiting.Progress(False, -1, f"{name} has not ended")
                if not (owner := workload()):
                    return waiting.Progress(True, 0, f"{name} is gone")
                count, want = len(pods.ready(pods.pods_of(api, owner))), pods.wanted(owner)
                text = f"{name} is gone, and {owner} has {count} of {want} pod(s) ready"
                return waiting.Progress(count >= min(facts["others_ready"] + 1, want), count, text)

            def why_stalled() -> str:
                return pods.why_not_ready(api, owner) if (owner := workload()) else ""

            stall = op.params.stall_seconds or waiting.STALL_SECONDS
            return waiting.wait_for(read, why_stalled, stall, self.ops.settle_seconds)


def _evicted(api: Api, op: Operation[EvictPod]) -> Obj | None:
    """Not its successor, which in a StatefulSet has the same name."""
    pod = api.get(op.params.ref)
    return pod if pod and pod.uid == op.seen.identity else None


def _workload_of(api: Api, owner: Ref) -> Obj | None:
    """None for a Job or a custom controller, which need not make a pod that becomes ready."""
    if owner.kind not in ("ReplicaSet", *WORKLOADS) or not (found := api.get(owner)):
        return None
    above = found.owner
    return api.get(above) if above and above.kind == "Deployment" else found
