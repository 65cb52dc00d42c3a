"""`firsthand diagnose --fix`."""

import asyncio
from pathlib import Path

from firsthand.actions.request import for_action
from firsthand.activities import attributes
from firsthand.cli import diagnose, session, watch
from firsthand.cli.crew import Crew
from firsthand.cli.options import person
from firsthand.cli.report import output
from firsthand.config import Settings
from firsthand.core.errors import checked
from firsthand.core.stops import StopReport
from firsthand.core.text import markdown
from firsthand.workflows.diagnose import DiagnoseRequest
from firsthand.workflows.fix import FixRequest, FixWorkflow


def run(
    requests: list[DiagnoseRequest],
    requester: str | None,
    wait: float | None,
    verbose: bool,
    as_json: bool,
    config: Path | None,
) -> int:
    settings = Settings.load(config)
    diagnoses = [request.model_copy(update={"budget": settings.budget}) for request in requests]
    name, budget = person(requester), for_action(settings.budget)
    fixes = [checked(FixRequest, diagnosis=one, requester=name, budget=budget) for one in diagnoses]
    return output(session.run(_fix(settings, config, fixes, wait)), verbose, as_json)


async def _fix(
    settings: Settings, config: Path | None, fixes: list[FixRequest], wait: float | None
) -> list[StopReport]:
    async with session.connect(settings) as connected, Crew(connected, settings, config) as crew:
        interrupted = session.interruption()

        async def one(request: FixRequest) -> StopReport:
            alert = request.diagnosis.alert
            handle = await attributes.start(
                crew.client,
                FixWorkflow.run,
                request,
                {"host": alert.host},
                id=diagnose.run_name("fix", alert),
                task_queue=crew.queue,
                static_summary=markdown(f"Fix {alert.name} on {alert.host}"),
            )
            return await watch.follow(crew, handle.id, wait, interrupted, cancel=True)

        await crew.serve_own()
        return await asyncio.gather(*map(one, fixes))
