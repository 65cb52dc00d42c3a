from typing import Any

from firsthand.config.settings import Settings
from firsthand.hosts.action import HostAction
from firsthand.integrations.linux.fixes.restart_service import RestartAction
from firsthand.integrations.linux.fixes.runbook import RunbookAction
from firsthand.integrations.linux.fixes.terminate_process import TerminateAction
from firsthand.integrations.linux.fixes.truncate_log import TruncateAction


def ops_actions(settings: Settings) -> list[HostAction[Any]]:
    runbooks = [RunbookAction(settings, name) for name in settings.runbooks]
    return [RestartAction(settings), TerminateAction(settings), TruncateAction(settings), *runbooks]
