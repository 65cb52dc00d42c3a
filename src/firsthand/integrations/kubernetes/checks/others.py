"""Autoscalers, disruption budgets, and any object that reports its own conditions."""

from firsthand.integrations.kubernetes import conditions, pods
from firsthand.integrations.kubernetes.checks import lifecycle, workloads
from firsthand.integrations.kubernetes.checks.cluster import (
    ANY,
    Cluster,
    ends_of,
    examines,
    spec,
    status,
)
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen, distinct
from firsthand.integrations.kubernetes.links import service_in
from firsthand.integrations.kubernetes.objects import Json, Obj, dig, selector_text, selects


@examines(ANY)
def examine(cluster: Cluster, obj: Obj) -> Finding:
    if stuck := lifecycle.stuck_deletion(cluster, obj):
        return Finding(True, status(obj, f"{obj} is terminating."), (stuck,))
    if not (wrong := conditions.wrong(obj)):
        good = [one["type"] for one in conditions.right(obj)]
        text = f"{obj} is {good[0]}." if good else f"{obj} has no condition that says how it is."
        return Finding(False if good else None, status(obj, text))
    state = _reported(obj, wrong[0])
    parts = [one for one in cluster.workloads(obj.namespace) if one.owner == obj.ref]
    parts += filter(None, [cluster.get(service_in(obj.get("spec")))])
    faults = [
        fault.behind(obj.ref, state.text, state, workloads.owns(obj, part))
        for part in parts
        for fault in cluster.faults_of(part)
    ]
    advice = f"See its controller's log, and kubectl describe {obj.ref.kubectl}"
    own = Fault("condition", obj.ref, state.text, advice, (state, cluster.event(obj)))
    return Finding(True, state, distinct(faults or [own]))


@examines("HorizontalPodAutoscaler")
def examine_autoscaler(cluster: Cluster, scaler: Obj) -> Finding:
    now, most = scaler.get("status.currentReplicas", 0), scaler.get("spec.maxReplicas")
    wanted = scaler.get("status.desiredReplicas", 0)
    state = status(scaler, f"{scaler} has {now} replicas, wants {wanted}, and may have {most}.")
    named = scaler.get("spec.scaleTargetRef")
    scaled = cluster.get(ref := scaler.refers_to(named["kind"], named["name"]))
    link = spec(scaler, f"{scaler} scales {ref}.")
    stuck = (scaler.condition(name) for name in ("AbleToScale", "ScalingActive"))
    off = next((c for c in stuck if c.get("status") == "False"), {})
    limited = scaler.condition("ScalingLimited")
    if cluster.lacks(ref):
        kind, text = (
            "autoscaler_target",
            f"The scaleTargetRef of {scaler} is {ref}, which doesn't exist.",
        )
    elif off and off.get("reason") != "ScalingDisabled":
        kind, text = "autoscaler_metrics", _without_metrics(scaler, scaled, off)
    elif limited.get("reason") == "TooManyReplicas" or now >= most > scaler.get(
        "spec.minReplicas", 1
    ):
        kind, text = (
            "autoscaler_at_maximum",
            f"{scaler} has maxReplicas {most}, and has reached it.",
        )
    else:
        faults = [f.behind(scaler.ref, state.text, state, link) for f in cluster.faults_of(scaled)]
        return Finding(bool(faults) or now != wanted, state, tuple(faults))
    said = _reported(scaler, off or limited) if off or limited else state
    fault = Fault(
        kind,
        scaler.ref,
        text,
        f"See kubectl describe {scaler.ref.kubectl}",
        (spec(scaler, text), said),
    )
    return Finding(True, said, (fault,))


@examines("PodDisruptionBudget")
def examine_budget(cluster: Cluster, budget: Obj) -> Finding:
    healthy, needed, expected, allowed = (
        budget.get(f"status.{key}", 0)
        for key in ("currentHealthy", "desiredHealthy", "expectedPods", "disruptionsAllowed")
    )
    text = f"{budget} needs {needed} healthy pods, has {healthy}, and allows {allowed} disruptions."
    state, selector = status(budget, text), budget.get("spec.selector")
    link = spec(budget, f"{budget} selects {selector_text(selector or {}) or 'every pod'}.")
    covered = [pod for pod in cluster.all("Pod", budget.namespace) if selects(selector, pod.labels)]
    faults = [
        f.behind(budget.ref, text, state, link) for p in covered for f in cluster.faults_of(p)
    ]
    if not allowed and not faults and healthy >= expected:
        rule = next(
            key
            for key in ("minAvailable", "maxUnavailable")
            if budget.get(f"spec.{key}") is not None
        )
        stated = f"{budget} has {rule} {budget.get(f'spec.{rule}')}"
        summary = f"{stated}, and covers {expected} pods, so none can ever be evicted."
        summary = summary if expected else f"{link.text[:-1]}, which no pod has."
        advice = "Relax the budget, or run more replicas."
        faults = [
            Fault(
                "disruption_budget",
                budget.ref,
                summary,
                advice,
                (spec(budget, f"{stated}."), state),
            )
        ]
    return Finding(not allowed, state, distinct(faults))


def _without_metrics(scaler: Obj, scaled: Obj | None, condition: Json) -> str:
    for metric in scaler.each("spec.metrics"):
        name = (
            dig(metric, "resource.name")
            if dig(metric, "resource.target.type") == "Utilization"
            else None
        )
        for container in dig(pods.spec_of(scaled), "containers", ()) if scaled and name else ():
            resources = dig(container, "resources.limits", {}) | dig(
                container, "resources.requests", {}
            )
            if name not in resources and "missing request" in condition.get("message", ""):
                lacking = f"container {container['name']} of {scaled} has no {name} request"
                return f"{scaler} scales by {name} utilization, but {lacking}."
    said = ends_of(condition.get("message", ""), 300)
    return f"{scaler} can't scale ({condition.get('reason')}): {said}"


def _reported(obj: Obj, condition: Json) -> Seen:
    said = ": ".join(filter(None, [condition.get("reason"), condition.get("message")]))
    return status(
        obj, f"{obj} has {condition['type']}={condition['status']}{said and f' ({said})'}."
    )
