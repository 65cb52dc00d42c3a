"""One stream of log lines on standard error, for Firsthand's own and its libraries'."""

import logging
import sys
from collections.abc import MutableMapping
from typing import Any

import structlog
from temporalio import activity, workflow

from firsthand.core.redact import redact

Event = MutableMapping[str, Any]


def for_a_command() -> None:
    structlog.configure(
        processors=[structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0)],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    # A failed activity is in the report, with its reason and without a traceback.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)


def as_json() -> None:
    """Workflows log through Temporal's logger, which is silent on a replay."""
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.ExtraAdder()],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper("iso"),
                structlog.processors.format_exc_info,
                _with_run,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("firsthand", "temporalio.workflow"):
        logging.getLogger(name).setLevel(logging.INFO)
    workflow.logger.workflow_info_on_message = activity.logger.activity_info_on_message = False


def _with_run(logger: object, method: str, event: Event) -> Event:
    about = event.pop("temporal_workflow", None) or event.pop("temporal_activity", None) or {}
    event.pop("temporal_log", None)
    if run := about.get("workflow_id") or (activity.in_activity() and activity.info().workflow_id):
        event.setdefault("run", run)
    return {key: redact(value) if isinstance(value, str) else value for key, value in event.items()}
