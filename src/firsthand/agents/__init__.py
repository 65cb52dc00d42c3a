"""What your own agent, or the refund agent's order system, is written with.

The names here are public, and the modules below this one are internal.
See docs/guides/writing-agents.md.
"""

from firsthand.agents.agent import Agent, Condition, Output, Stage
from firsthand.agents.context import Context, Task
from firsthand.agents.evidence import AgentEvidence, Call
from firsthand.agents.findings import Finding, Judgement
from firsthand.agents.refund.orders import Customer, Order, Orders
from firsthand.agents.tools import ActionTool, ModelCritic, Panel, Question, Tool

Evidence = AgentEvidence

__all__ = [
    "ActionTool", "Agent", "Call", "Condition", "Context", "Customer", "Evidence", "Finding",
    "Judgement", "ModelCritic", "Order", "Orders", "Output", "Panel", "Question", "Stage", "Task",
    "Tool",
]  # fmt: skip
