"""Closes a node to new pods, or opens it again."""

from typing import ClassVar

from firsthand.actions.interface import Check, Operation
from firsthand.integrations.kubernetes import kubernetes
from firsthand.integrations.kubernetes.api import Api
from firsthand.integrations.kubernetes.fixes.action import P, Plan
from firsthand.integrations.kubernetes.fixes.errors import Objection
from firsthand.integrations.kubernetes.fixes.params import CordonNode, UncordonNode
from firsthand.integrations.kubernetes.fixes.patching import PatchAction, records
from firsthand.integrations.kubernetes.objects import Obj

_WORDS = {True: "cordoned", False: "open to new pods"}


class NodeAction(PatchAction[P]):
    unschedulable: ClassVar[bool]

    def pin(self, obj: Obj) -> str:
        """A node has no generation, so Firsthand's last action on it stands in for one."""
        return f"{obj.uid}/{next(reversed(records(obj)), '')}"

    def state_of(self, obj: Obj) -> object:
        return obj.get("spec.unschedulable", False)

    def plan(self, api: Api, obj: Obj, params: P) -> Plan:
        if self.state_of(obj) == self.unschedulable:
            raise Objection(f"{obj} is {_WORDS[self.unschedulable]} already.")
        summary = f"{obj}, which is {'ready' if obj.holds('Ready') else 'not ready'}, "
        if self.unschedulable:
            schedulable = api.items("Node", fields="spec.unschedulable=false")
            others = sum(node.holds("Ready") and node.uid != obj.uid for node in schedulable)
            summary += f"gets no new pods, and keeps those it has. That leaves {others} ready "
            summary += "node(s) to take them."
        else:
            summary += "gets new pods again."
        patch = [{"op": "add", "path": "/spec/unschedulable", "value": self.unschedulable}]
        return Plan(summary, patch, state=self.unschedulable)

    def check(self, api: Api, obj: Obj, op: Operation[P]) -> Check:
        return Check.passed(f"A fresh read shows that {obj} is {_WORDS[self.unschedulable]}.")


@kubernetes.action
class CordonAction(NodeAction[CordonNode]):
    params = CordonNode
    unschedulable = True


@kubernetes.action
class UncordonAction(NodeAction[UncordonNode]):
    params = UncordonNode
    unschedulable = False
