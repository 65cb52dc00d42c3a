"""Keeps a run's search attributes true, if it was started with them."""

from temporalio import workflow

from firsthand.actions.report import MEMO, RunMemo
from firsthand.temporal.store.attributes import KEYS, RUNNING


def label(**values: str | None) -> None:
    known = workflow.info().typed_search_attributes
    if known.get(KEYS["stop"]) is None:
        return
    changed = [
        KEYS[name].value_set(str(value))
        for name, value in values.items()
        if value and known.get(KEYS[name]) != value
    ]
    if changed:
        workflow.upsert_search_attributes(changed)


def post(run_memo: RunMemo, **labels: str | None) -> None:
    workflow.upsert_memo({MEMO: run_memo})
    label(stop=run_memo.status if run_memo.paused or run_memo.ended else RUNNING, **labels)
