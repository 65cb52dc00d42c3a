from typing import Any

from firsthand.activities.ops.base import HostAction
from firsthand.activities.ops.logs import TruncateAction
from firsthand.activities.ops.runbook import RunbookAction
from firsthand.activities.ops.service import RestartAction
from firsthand.activities.ops.terminate import TerminateAction
from firsthand.config import Settings


def ops_actions(settings: Settings) -> list[HostAction[Any]]:
    runbooks = [RunbookAction(settings, name) for name in settings.runbooks]
    return [RestartAction(settings), TerminateAction(settings), TruncateAction(settings), *runbooks]
