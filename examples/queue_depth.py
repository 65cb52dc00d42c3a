"""A collector and a hypothesis of your own: a spool folder that isn't being drained.

Run it against a Temporal server: `python examples/queue_depth.py /var/spool/jobs`.
"""

import asyncio
import sys
import uuid

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

from firsthand import Alert, DiagnoseRequest, DiagnoseWorkflow, FirsthandPlugin, Settings
from firsthand.extend import Case, CollectorResult, Frame, Host, Request, Subject

SPOOL = sys.argv[1]


def spool(host: Host, request: Request) -> CollectorResult:
    frames = []
    for pause in (0, 1):
        host.pause(pause)
        names = sorted(entry.name for entry in host.entries(SPOOL))
        frames.append(Frame(host.now(), facts={"count": len(names), "first": names[:1]}))
    return CollectorResult(frames, coverage=f"listed {SPOOL} twice")


def stalled_consumer(case: Case) -> None:
    frames = case.frames("spool")
    if not frames:
        return
    before, after = (frame.facts for frame in frames)
    depth = case.cite("spool", f"{SPOOL} held {before['count']} jobs, then {after['count']}.")
    case.symptom(after["count"] >= 100, depth)
    case.propose(
        "stalled_consumer",
        f"Nothing is taking jobs out of {SPOOL}.",
        [depth],
        explains=after["first"] == before["first"] and after["count"] >= before["count"],
        subject=Subject(path=SPOOL),
        next_step="Check the consumer.",
    )


async def main() -> None:
    settings = Settings.model_validate({"templates": {"other": {"base": ["spool"]}}})
    plugin = FirsthandPlugin(settings, collectors={"spool": spool}, hypotheses=[stalled_consumer])
    options = ClientConfig.load_client_connect_config()
    options.setdefault("target_host", "localhost:7233")
    options["plugins"] = [plugin]
    client = await Client.connect(**options)
    async with Worker(client, task_queue="spool-example"):
        report = await client.execute_workflow(
            DiagnoseWorkflow.run,
            DiagnoseRequest(alert=Alert(name="JobsPilingUp", host="localhost")),
            id=f"spool-{uuid.uuid4()}",
            task_queue="spool-example",
        )
    print(report.status, report.reason)


if __name__ == "__main__":
    asyncio.run(main())
