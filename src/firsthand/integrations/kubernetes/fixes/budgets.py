"""Disruption budgets. Kubernetes applies them only to evictions, and we to every action."""

import math
from collections.abc import Callable
from typing import NamedTuple

from firsthand.integrations.kubernetes.api import Api
from firsthand.integrations.kubernetes.fixes.errors import Objection
from firsthand.integrations.kubernetes.objects import Obj, selects


class Disruption(NamedTuple):
    taken: list[Obj]  # the ready pods that it may end
    drop: int  # how many fewer than now are ready at its lowest point
    removed: int = 0  # by how many the replicas go down


def check_budgets(api: Api, disruption: Disruption) -> None:
    """Raises Objection. What ends no ready pod is always allowed."""
    if not disruption.taken:
        return
    for budget in api.items("PodDisruptionBudget", disruption.taken[0].namespace):
        selector = budget.get("spec.selector")
        covered = sum(selects(selector, pod.labels) for pod in disruption.taken)
        if not covered:
            continue
        if budget.get("status.observedGeneration") != budget.get("metadata.generation"):
            raise Objection(f"{budget} has just changed, and has no status yet. Ask again.")
        left = max(0, budget.get("status.currentHealthy", 0) - min(disruption.drop, covered))
        if left < (needed := _needed(budget, disruption.removed)):
            raise Objection(
                f"It would leave {left} healthy pod(s), and {budget} needs {needed}. "
                "Add replicas first, or loosen the budget."
            )


def count_of(value: int | str, total: int, rounded: Callable[[float], int] = math.ceil) -> int:
    """For a field that holds a number, or a percentage of `total`."""
    return value if isinstance(value, int) else rounded(int(value.rstrip("%")) * total / 100)


def _needed(budget: Obj, removed: int) -> int:
    """A budget that is relative to the replicas shrinks with them."""
    if not removed:
        return int(budget.get("status.desiredHealthy", 0))
    expected = max(0, int(budget.get("status.expectedPods", 0)) - removed)
    if (most := budget.get("spec.maxUnavailable")) is not None:
        return max(0, expected - count_of(most, expected))
    return count_of(budget.get("spec.minAvailable", 0), expected)
