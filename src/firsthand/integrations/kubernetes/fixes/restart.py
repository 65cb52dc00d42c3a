"""Replaces a workload's pods, as `kubectl rollout restart` does."""

from datetime import UTC, datetime

from firsthand.integrations.kubernetes import kubernetes
from firsthand.integrations.kubernetes.api import Api
from firsthand.integrations.kubernetes.fixes.action import Plan
from firsthand.integrations.kubernetes.fixes.errors import Objection
from firsthand.integrations.kubernetes.fixes.params import RestartWorkload
from firsthand.integrations.kubernetes.fixes.patching import annotate
from firsthand.integrations.kubernetes.fixes.pods import wanted
from firsthand.integrations.kubernetes.fixes.workload import WorkloadAction, plan_rollout
from firsthand.integrations.kubernetes.objects import Obj

_RESTARTED = "kubectl.kubernetes.io/restartedAt"
_ANNOTATIONS = "spec.template.metadata.annotations"


@kubernetes.action
class RestartAction(WorkloadAction[RestartWorkload]):
    params = RestartWorkload

    def state_of(self, obj: Obj) -> object:
        return obj.get(_ANNOTATIONS, {}).get(_RESTARTED)

    def change(self, api: Api, workload: Obj, params: RestartWorkload) -> Plan:
        if not wanted(workload):
            raise Objection(f"{workload} wants no pods, so there is nothing to restart.")
        pods, blocking = plan_rollout(api, workload)
        now, present = datetime.now(UTC).isoformat(), workload.get(_ANNOTATIONS, {})
        return Plan(
            f"{workload} gets a new restartedAt annotation, and no other change. {pods}",
            patch=annotate("/spec/template/metadata", present, _RESTARTED, now),
            state=now,
            blocking=blocking,
        )
