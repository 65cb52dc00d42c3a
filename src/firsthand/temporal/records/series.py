"""The last state of each alert and group of alerts, kept in the memo of a marker workflow."""

from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy

from firsthand.actions.report import MEMO
from firsthand.oncall.groups import Group
from firsthand.oncall.series import Series
from firsthand.temporal.store import runs
from firsthand.temporal.store.markers import MARKER

_LIFE = timedelta(days=1)  # after that it can still be read, for the namespace's retention


async def read(client: Client, name: str) -> Series | None:
    if found := await runs.describe(client, _id(name)):
        with suppress(ValueError):  # encrypted with a key that is gone
            return await found.memo_value(MEMO, type_hint=Series)
    return None


async def read_group(client: Client, name: str) -> Group:
    if found := await runs.describe(client, _group_id(name)):
        with suppress(ValueError):
            return await found.memo_value(MEMO, type_hint=Group)
    return Group()


async def write(client: Client, name: str, series: Series) -> None:
    await _keep(client, _id(name), series, "Tells an alert's occurrences apart")


async def write_group(client: Client, name: str, group: Group) -> None:
    await _keep(client, _group_id(name), group, "Lists the alerts that one resolve may end")


async def _keep(client: Client, id: str, state: Series | Group, summary: str) -> None:
    await client.start_workflow(
        "firsthand.series",
        id=id,
        task_queue=MARKER,
        id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
        execution_timeout=_LIFE,
        memo={MEMO: state},
        static_summary=f"{summary}. It needs no worker.",
        rpc_timeout=runs.PATIENCE,
    )


def _id(name: str) -> str:
    return f"firsthand-series-{name}"


def _group_id(name: str) -> str:
    return f"firsthand-group-{name}"
