"""Firsthand: a Temporal plugin that puts evidence first and the model last.

The names here and in `firsthand.extend`, `firsthand.agents` and `firsthand.testing` are the public
API. All other modules are internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from firsthand.actions.ops import RestartService, TerminateProcess, TruncateLog
    from firsthand.actions.report import ActionReport
    from firsthand.agents.report import AgentReport, AgentRequest
    from firsthand.config.settings import Settings
    from firsthand.core.alert import Alert
    from firsthand.core.budget import Budget
    from firsthand.core.errors import InputError
    from firsthand.core.stops import Stop
    from firsthand.core.verdict import Verdict
    from firsthand.diagnosis.report import Diagnosis
    from firsthand.diagnosis.targets import Target
    from firsthand.parsing import parse
    from firsthand.payments.refunds import Refund
    from firsthand.temporal.client import run_action, run_agent
    from firsthand.temporal.plugin import FirsthandPlugin
    from firsthand.workflows.agents.workflow import AgentWorkflow
    from firsthand.workflows.diagnosis.request import DiagnoseRequest
    from firsthand.workflows.diagnosis.workflow import DiagnoseWorkflow

# Loaded on first use, so that `firsthand --help` and `firsthand.parse` don't wait for Temporal.
_HOMES = {
    "ActionReport": "actions.report",
    "AgentReport": "agents.report",
    "AgentRequest": "agents.report",
    "AgentWorkflow": "workflows.agents.workflow",
    "Alert": "core.alert",
    "Budget": "core.budget",
    "DiagnoseRequest": "workflows.diagnosis.request",
    "DiagnoseWorkflow": "workflows.diagnosis.workflow",
    "Diagnosis": "diagnosis.report",
    "FirsthandPlugin": "temporal.plugin",
    "InputError": "core.errors",
    "Refund": "payments.refunds",
    "RestartService": "actions.ops",
    "Settings": "config.settings",
    "Stop": "core.stops",
    "Target": "diagnosis.targets",
    "TerminateProcess": "actions.ops",
    "TruncateLog": "actions.ops",
    "Verdict": "core.verdict",
    "parse": "parsing",
    "run_action": "temporal.client",
    "run_agent": "temporal.client",
}

__all__ = [
    "ActionReport",
    "AgentReport",
    "AgentRequest",
    "AgentWorkflow",
    "Alert",
    "Budget",
    "DiagnoseRequest",
    "DiagnoseWorkflow",
    "Diagnosis",
    "FirsthandPlugin",
    "InputError",
    "Refund",
    "RestartService",
    "Settings",
    "Stop",
    "Target",
    "TerminateProcess",
    "TruncateLog",
    "Verdict",
    "parse",
    "run_action",
    "run_agent",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'firsthand' has no attribute {name!r}")
    return getattr(importlib.import_module(f"firsthand.{_HOMES[name]}"), name)
