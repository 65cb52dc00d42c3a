"""Starts an alert's incident, once."""

from datetime import datetime, timedelta

import structlog
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from firsthand.actions.report import MEMO, RunMemo
from firsthand.core.alert import Alert
from firsthand.core.text import markdown
from firsthand.core.value import Value
from firsthand.oncall.notices import title_of
from firsthand.oncall.occurrences import INCIDENT
from firsthand.temporal.store import attributes
from firsthand.workflows.diagnosis.incident import IncidentRequest

GROUP = "firsthand.group"  # a key of an incident's memo, which earlier releases didn't set

_PATIENCE = timedelta(seconds=5)

log = structlog.get_logger()


class IncidentOptions(Value):
    """What all of a gateway's incidents have in common."""

    request: IncidentRequest  # but for its alert
    task_queue: str
    url: str | None = None


class NewIncident(Value):
    run: str
    alert: Alert
    group: str
    received: datetime
    host: str | None = None
    kind: str | None = None


async def start_once(client: Client, options: IncidentOptions, new: NewIncident) -> bool:
    run, alert = new.run, new.alert
    diagnosis = options.request.diagnosis.model_copy(update={"alert": alert})
    title = title_of(alert.model_copy(update={"host": new.host}))
    details = [
        f"- {markdown(key)}: {markdown(text)}" for key, text in list(alert.labels.items())[:20]
    ]
    details += [f"\n[Report](<{options.url}/runs/{run}>)"] * bool(options.url)
    try:
        await attributes.start(
            client,
            INCIDENT,
            options.request.model_copy(update={"diagnosis": diagnosis, "received": new.received}),
            {"host": new.host, "kind": new.kind},
            id=run,
            task_queue=options.task_queue,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            memo={MEMO: RunMemo(what=title, reason="It is being diagnosed."), GROUP: new.group},
            static_summary=markdown(title),
            static_details="\n".join(details),
            rpc_timeout=_PATIENCE,
        )
    except WorkflowAlreadyStartedError:
        return False
    log.info("Run started", run=run, alert=alert.name, host=alert.host, status=alert.status)
    return True
