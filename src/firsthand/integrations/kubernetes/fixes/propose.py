"""Turns a cause's remedy into an action."""

from firsthand.diagnosis.report import Hypothesis, Proposal
from firsthand.integrations.kubernetes import TYPE, kubernetes
from firsthand.integrations.kubernetes.fixes import params

_REMEDIES: dict[str, type[params.OnObject]] = {
    "rollback": params.RollbackWorkload,
    "restart": params.RestartWorkload,
    "scale": params.ScaleWorkload,
    "evict": params.EvictPod,
    "cordon": params.CordonNode,
    "uncordon": params.UncordonNode,
}


@kubernetes.fix
def propose(cause: Hypothesis) -> Proposal | None:
    remedy = cause.subject.model_dump().get("remedy")
    if not remedy or not cause.target or cause.target.type != TYPE:
        return None
    kind = _REMEDIES[remedy["action"]]
    chosen = kind(
        **{name: remedy[name] for name in kind.model_fields if remedy.get(name) is not None}
    )
    return Proposal.of(chosen, str(chosen)).model_copy(update={"anywhere": True})
