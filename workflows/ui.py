"""Keeps a run's search attributes true, if it was started with them."""

from temporalio import workflow

from firsthand.actions.report import MEMO, Slate
from firsthand.activities.attributes import KEYS, RUNNING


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


def post(slate: Slate, **labels: str | None) -> None:
    workflow.upsert_memo({MEMO: slate})
    label(stop=slate.status if slate.paused or slate.ended else RUNNING, **labels)
