"""The Temporal plugin."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Literal, get_args

from temporalio.plugin import SimplePlugin
from temporalio.worker import WorkerConfig, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from firsthand import converter
from firsthand.activities.collect import HostActivities
from firsthand.activities.collectors import BUILT_IN, Collector, command
from firsthand.activities.diagnosis import DiagnosisActivities
from firsthand.activities.model import ModelActivities
from firsthand.activities.ownership import marker
from firsthand.config import COLLECTOR_NAME, ModelAccess, Settings
from firsthand.core.errors import InputError
from firsthand.diagnosis.case import Investigator
from firsthand.workflows.diagnose import DiagnoseWorkflow

Role = Literal["diagnosis", "host"]


class FirsthandPlugin(SimplePlugin):
    """Add it to a client, and the client's workers can diagnose alerts.

    `roles` limits what a worker runs: "host" reads this machine, and "diagnosis" is the workflow,
    the analysis and the model. `collectors` and `hypotheses` add your own; see docs/extending.md.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        roles: Collection[Role] = get_args(Role),
        collectors: Mapping[str, Collector] | None = None,
        hypotheses: Sequence[Investigator] = (),
    ) -> None:
        settings = settings or Settings.load()
        if unknown := set(roles) - set(get_args(Role)):
            raise InputError(
                f"There is no role {min(unknown)!r}. Choose from: {', '.join(get_args(Role))}."
            )
        known = collectors_for(settings, collectors)
        activities: list[Callable[..., Any]] = []
        if "host" in roles:
            activities.append(HostActivities(settings, known).collect)
        if "diagnosis" in roles:
            access = ModelAccess.from_environment()
            pure = DiagnosisActivities(settings, hypotheses, access.name if access else None)
            activities += [
                pure.plan,
                pure.replay,
                pure.assess,
                pure.verify,
                ModelActivities(access).ask,
            ]
        marker()
        super().__init__(
            "firsthand",
            version=version("firsthand"),
            data_converter=converter.extend,
            activities=activities,
            workflows=[DiagnoseWorkflow] if "diagnosis" in roles else [],
            workflow_runner=_pass_through,
        )

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        if not converter.is_extended(config["client"].data_converter):
            raise InputError(
                "FirsthandPlugin belongs on the client, whose workers inherit it: "
                "Client.connect(..., plugins=[FirsthandPlugin()])."
            )
        return super().configure_worker(config)


def collectors_for(
    settings: Settings, given: Mapping[str, Collector] | None = None
) -> dict[str, Collector]:
    known = dict(BUILT_IN)
    configured = [(name, command(spec)) for name, spec in settings.collectors.items()]
    for name, collector in [*configured, *(given or {}).items()]:
        if name in known or name == "recording":
            raise InputError(
                f"There is a collector named {name!r} already. Give yours another name."
            )
        if not re.fullmatch(COLLECTOR_NAME, name):
            raise InputError(
                f"A collector's name is lower-case letters, digits, _ and -, unlike {name!r}."
            )
        known[name] = collector
    for kind, template in settings.templates.items():
        if unknown := [name for name in template.base + template.extended if name not in known]:
            raise InputError(
                f"templates.{kind} names the collector {unknown[0]!r}, which doesn't exist. Define "
                "it "
                f"under [collectors], or choose from: {', '.join(known)}."
            )
    return known


def _pass_through(runner: WorkflowRunner | None) -> WorkflowRunner:
    """Firsthand's workflows keep no module state, so the sandbox need not import them afresh."""
    runner = runner or SandboxedWorkflowRunner()
    if not isinstance(runner, SandboxedWorkflowRunner):
        return runner
    modules = ("firsthand", "pydantic", "pydantic_core", "annotated_types")
    return replace(runner, restrictions=runner.restrictions.with_passthrough_modules(*modules))
