"""Firsthand: a Temporal plugin that puts evidence first and the model last.

The names here and in `firsthand.extend`, `firsthand.agents` and `firsthand.testing` are the public
API. All other modules are internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from firsthand.actions.ops import RestartService, TerminateProcess, TruncateLog
    from firsthand.actions.refunds import Refund
    from firsthand.actions.report import ActionReport
    from firsthand.agents.report import AgentReport, AgentRequest
    from firsthand.calling import run_action, run_agent
    from firsthand.config import Settings
    from firsthand.core.alert import Alert
    from firsthand.core.budget import Budget
    from firsthand.core.errors import InputError
    from firsthand.core.stops import Stop
    from firsthand.core.verdict import Verdict
    from firsthand.diagnosis.report import Diagnosis
    from firsthand.parsers import parse
    from firsthand.plugin import FirsthandPlugin
    from firsthand.workflows.agent.workflow import AgentWorkflow
    from firsthand.workflows.diagnose import DiagnoseRequest, DiagnoseWorkflow

# Loaded on first use, so that `firsthand --help` and `firsthand.parse` don't wait for Temporal.
_HOMES = {
    "ActionReport": "actions.report",
    "AgentReport": "agents.report",
    "AgentRequest": "agents.report",
    "AgentWorkflow": "workflows.agent.workflow",
    "Alert": "core.alert",
    "Budget": "core.budget",
    "DiagnoseRequest": "workflows.diagnose",
    "DiagnoseWorkflow": "workflows.diagnose",
    "Diagnosis": "diagnosis.report",
    "FirsthandPlugin": "plugin",
    "InputError": "core.errors",
    "Refund": "actions.refunds",
    "RestartService": "actions.ops",
    "Settings": "config",
    "Stop": "core.stops",
    "TerminateProcess": "actions.ops",
    "TruncateLog": "actions.ops",
    "Verdict": "core.verdict",
    "parse": "parsers",
    "run_action": "calling",
    "run_agent": "calling",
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
