"""The sends on one resource that have been in doubt.

They outlive the lock, in the memo of a marker workflow. It is written before the lock
is freed, and the next holder reads it by its id, so that nothing depends on visibility.
"""

from datetime import timedelta

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy

from firsthand.actions.earlier import Doubt, with_doubt
from firsthand.actions.report import MEMO
from firsthand.actions.request import ResolvedRequest
from firsthand.core.text import markdown
from firsthand.core.value import Value
from firsthand.temporal.store import runs
from firsthand.temporal.store.markers import MARKER

_LIFE = timedelta(days=30)


class _Kept(Value):
    format: int = 1
    doubts: tuple[Doubt, ...] = ()


def _name(resolved: ResolvedRequest) -> str:
    return resolved.lock.replace("firsthand-lock-", "firsthand-doubts-", 1)


async def read(client: Client, resolved: ResolvedRequest) -> tuple[Doubt, ...]:
    found = await runs.describe(client, _name(resolved))
    return (await found.memo_value(MEMO, _Kept(), type_hint=_Kept)).doubts if found else ()


async def keep(client: Client, resolved: ResolvedRequest, doubt: Doubt | None) -> None:
    if not doubt or not doubt.until or doubt in (known := await read(client, resolved)):
        return
    await client.start_workflow(
        MARKER,
        id=_name(resolved),
        task_queue=MARKER,
        id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
        execution_timeout=_LIFE,
        memo={MEMO: _Kept(doubts=with_doubt(known, doubt))},
        static_summary=markdown(
            f"Sends on {resolved.resource} that were in doubt. It needs no worker."
        ),
        rpc_timeout=runs.PATIENCE,
    )
