"""Rolls a workload back to an earlier pod template."""

from firsthand.integrations.kubernetes import kubernetes
from firsthand.integrations.kubernetes.api import Api
from firsthand.integrations.kubernetes.fixes.action import Plan
from firsthand.integrations.kubernetes.fixes.errors import Objection
from firsthand.integrations.kubernetes.fixes.params import RollbackWorkload
from firsthand.integrations.kubernetes.fixes.revisions import differences, revisions_of
from firsthand.integrations.kubernetes.fixes.rollouts import is_observed
from firsthand.integrations.kubernetes.fixes.workload import (
    WorkloadAction,
    check_unmanaged,
    plan_rollout,
)
from firsthand.integrations.kubernetes.objects import Obj

_ROOM = 600  # characters of the approver's text


@kubernetes.action
class RollbackAction(WorkloadAction[RollbackWorkload]):
    params = RollbackWorkload

    def state_of(self, obj: Obj) -> object:
        return obj.get("spec.template")

    def change(self, api: Api, workload: Obj, params: RollbackWorkload) -> Plan:
        if not is_observed(workload):
            raise Objection(f"{workload} has just changed, and has no revision yet. Ask again.")
        revisions = revisions_of(api, workload)
        *earlier, present = sorted(revisions) or [0]
        if not earlier:
            raise Objection(f"{workload} keeps no earlier revision.")
        number = params.revision or earlier[-1]
        if number not in earlier:
            raise Objection(
                f"{workload} is at revision {present}, and can't go back to {number}. "
                f"Choose from: {', '.join(map(str, earlier))}."
            )
        template, hash = revisions[number]
        changes = _listed(differences(workload.get("spec.template"), template))
        check_unmanaged(workload, changes)
        pods, blocking = plan_rollout(api, workload, keeps=hash)
        return Plan(
            f"{workload} goes from revision {present} to {number}, which changes {changes}. {pods}",
            patch=[{"op": "replace", "path": "/spec/template", "value": template}],
            state=template,
            blocking=blocking,
        )


def _listed(changes: list[str]) -> str:
    shown = changes[:]
    while len("; ".join(shown)) > _ROOM and len(shown) > 1:
        shown.pop()
    more = len(changes) - len(shown)
    rest = [f"and {more} more, which `kubectl rollout history` shows"] if more else []
    return "; ".join(shown + rest) or "only the order of its fields"
