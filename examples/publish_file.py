"""An agent that publishes a file, and is done only when its size, checksum and a HEAD say so.

Run it beside a Temporal server and a web server, with a model set:
python examples/publish_file.py report.csv /srv/www http://localhost:8000 "Publish it as q3.csv"
"""

import asyncio
import hashlib
import os
import sys
from pathlib import Path
from typing import Annotated
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from pydantic import BaseModel, Field
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

from firsthand import FirsthandPlugin, run_agent
from firsthand.agents import (
    ActionTool,
    Agent,
    Condition,
    Context,
    Finding,
    Judgement,
    Stage,
    Task,
    Tool,
)
from firsthand.extend import (
    Action,
    ActionError,
    Check,
    Failure,
    Observation,
    Operation,
    Params,
    Receipt,
    RuleDecision,
)

LIMIT = 50 * 2**20
FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Publish(Params):
    action = "publish"

    source: Path
    sha256: str
    name: FileName


class PublishAction(Action[Publish]):
    """Copies a file into a web root. A receipt beside the root records each key."""

    params = Publish

    def __init__(self, root: Path) -> None:
        self.root, self.receipts = root, root.with_name(f"{root.name}.receipts")

    def resource(self, params: Publish) -> str:
        return str(self.root / params.name)

    def observe(self, op: Operation[Publish]) -> Observation:
        return Observation(facts={"exists": (self.root / op.params.name).exists()})

    def rules(self, op: Operation[Publish]) -> RuleDecision:
        return (
            RuleDecision.ask("It replaces a file.")
            if op.seen.facts["exists"]
            else RuleDecision.allow()
        )

    def lookup(self, op: Operation[Publish]) -> Receipt | None:
        return Receipt(ref=op.id) if (self.receipts / op.id).exists() else None

    def execute(self, op: Operation[Publish]) -> Receipt:
        data = op.params.source.read_bytes()
        if hashlib.sha256(data).hexdigest() != op.params.sha256:
            raise ActionError(Failure.REFUSED, "The file has changed since it was inspected.")
        self.receipts.mkdir(exist_ok=True)
        (staged := self.receipts / f"{op.id}.part").write_bytes(data)
        os.replace(staged, self.root / op.params.name)
        (self.receipts / op.id).touch()
        return Receipt(ref=op.id)

    def verify(self, op: Operation[Publish], receipt: Receipt) -> Check:
        if sha256(self.root / op.params.name) != op.params.sha256:
            return Check.failed(f"{op.params.name} holds something else.", "applied")
        return Check.passed(f"{op.params.name} is in the web root.")


class Inputs(BaseModel):
    file: Path
    site: str


def inspect_file(task: Task) -> dict[str, object]:
    """Measure the file that is to be published."""
    if not (path := Path(task.inputs["file"])).is_file():
        return {"size": None}
    return {"size": path.stat().st_size, "sha256": sha256(path)}


def publish(name: FileName, context: Context) -> Publish:
    """Publish the file under this name."""
    local = context.fact("inspect_file")
    return Publish(source=context.task.inputs["file"], sha256=local.data["sha256"], name=name)


def fetch(method: str, name: str, task: Task) -> dict[str, object]:
    url = f"{task.inputs['site'].rstrip('/')}/{name}"
    try:
        with urlopen(Request(url, method=method), timeout=20) as reply:
            body, length = reply.read(LIMIT + 1), reply.headers["Content-Length"]
    except HTTPError as error:
        if error.code == 404:
            return {"url": url, "status": 404}
        failure = Failure.REFUSED if error.code in (403, 405, 501) else Failure.TRANSIENT
        raise ActionError(failure, f"{method} {url} gave {error.code}.") from None
    seen = {"url": url, "status": reply.status, "size": int(length) if length else len(body)}
    return seen | ({"sha256": hashlib.sha256(body).hexdigest()} if method == "GET" else {})


def head(name: FileName, task: Task) -> dict[str, object]:
    """Ask the site whether it serves this name. It may take a while to appear."""
    return fetch("HEAD", name, task)


def download(name: FileName, task: Task) -> dict[str, object]:
    """Download the name from the site, and take its checksum."""
    return fetch("GET", name, task)


def name_was_asked_for(context: Context) -> Finding | None:
    words = {word.strip("\"'.,;:!?") for word in context.task.text.split()}
    if context.call.args["name"] in {*words, Path(context.task.inputs["file"]).name}:
        return None
    return Finding(category="bad_parameter", message="The task gives no such name.")


def small_enough(context: Context) -> Judgement:
    if not (local := context.fact("inspect_file")):
        return Judgement.unknown("Call inspect_file.")
    if local.data["size"] is None or local.data["size"] > LIMIT:
        return Judgement.failed("The file is missing, or over 50 MiB.", final=True)
    return Judgement.passed(f"It has {local.data['size']} bytes.")


def is_published(context: Context) -> Judgement:
    done = context.fact("publish")
    return Judgement.passed(done.data["reason"]) if done else Judgement.unknown("Call publish.")


def site_agrees(tool: str, field: str) -> Condition:
    def check(context: Context) -> Judgement:
        name = context.fact("publish").call.args["name"]
        served = context.fact(tool, name=name)  # of another name, it would be out of scope
        if not served or served.data["status"] != 200:
            return Judgement.unknown(f"The site has not served it yet. Call {tool}.")
        if served.data[field] != context.before("inspect_file").data[field]:
            return Judgement.failed(f"{served.data['url']} has another {field}.", final=True)
        return Judgement.passed(f"{served.data['url']} has the {field} {served.data[field]}.")

    return Condition(field, f"the site serves it with the same {field}", check)


def not_there_yet(data: dict[str, object]) -> bool:
    return data["status"] == 404


publisher = Agent(
    "publish",
    "Publish the file under the name that the task gives, and tell its address.",
    inputs=Inputs,
    stages=[
        Stage("prepare", [Condition("small", "the file is within the limit", small_enough)]),
        Stage("publish", [Condition("published", "the file is published", is_published)]),
        Stage("verify", [site_agrees("head", "size"), site_agrees("download", "sha256")]),
    ],
    tools=[
        Tool(inspect_file, serves=["small"], kind="derived"),
        ActionTool(publish, serves=["published"], pre=[name_was_asked_for]),
        Tool(
            head,
            serves=["size"],
            cost=0.1,
            pending=not_there_yet,
            poll_seconds=0.5,
            fallback=Tool(download, cost=2),
        ),
        Tool(download, serves=["sha256"], cost=2),
    ],
)


async def main(file: str, root: str, site: str, task: str) -> int:
    options = ClientConfig.load_client_connect_config()
    options.setdefault("target_host", "localhost:7233")
    action = PublishAction(Path(root).absolute())
    plugin = FirsthandPlugin(roles=["agents"], agents=[publisher], actions=[action])
    client = await Client.connect(**options, plugins=[plugin])
    async with Worker(client, task_queue="publishing"):
        report = await run_agent(
            "publish",
            task,
            inputs={"file": str(Path(file).absolute()), "site": site},
            # The same words about a changed file are a new task.
            key=hashlib.sha256(f"{sha256(Path(file))} {site} {task}".encode()).hexdigest()[:16],
            requester="reports",
            client=client,
            task_queue="publishing",
        )
    print(report.status, report.reply or report.reason)
    return report.status.exit_code


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
