"""An agent that reviews a commit: tests, a linter and a model critic, at once, on one snapshot.

It runs the commit's tests, so give it only code that you trust. It needs git, pytest and ruff.
Run it beside a Temporal server, with a model set: python examples/review_change.py REPO main
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

from pydantic import BaseModel, Field
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

from firsthand import FirsthandPlugin, run_agent
from firsthand.agents import Agent, Condition, Context, Judgement, ModelCritic, Panel, Task, Tool
from firsthand.extend import ActionError, Failure


class Inputs(BaseModel):
    repository: Path
    revision: str = Field(pattern=r"^[^-\s]\S*$")


def git(task: Task, *arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", task.inputs["repository"], *arguments], capture_output=True)
    if done.returncode:
        raise ActionError(Failure.REFUSED, done.stderr.decode(errors="replace"))
    return done.stdout


def check_change(task: Task) -> dict[str, str]:
    """Run the tests, the linter and the reviewer on the change."""
    named = f"{task.inputs['revision']}^{{commit}}"
    commit = git(task, "rev-parse", "--verify", named).decode().strip()
    diff = git(task, "show", commit).decode(errors="replace")
    cut = "\n(The rest is cut.)" if len(diff) > 8000 else ""
    return {"version": commit, "diff": diff[:8000] + cut}


def run_on_copy(task: Task, version: str, *module: str) -> Judgement:
    with tempfile.TemporaryDirectory() as copy:
        subprocess.run(["tar", "-x"], cwd=copy, input=git(task, "archive", version), check=True)
        command = [sys.executable, "-m", *module]
        done = subprocess.run(command, cwd=copy, capture_output=True, text=True, timeout=280)
    if "No module named" in done.stderr:
        raise ActionError(Failure.AUTH, f"{module[0]} is not installed.")
    said = f"{module[0]}: {' '.join(done.stdout.strip().splitlines()[-2:])}"
    if done.returncode not in (0, 1):  # such as no tests at all, which proves nothing
        return Judgement.unknown(said)
    return Judgement.failed(said) if done.returncode else Judgement.passed(said)


def tests(version: str, task: Task) -> Judgement:
    return run_on_copy(task, version, "pytest", "-q")


def linter(version: str, task: Task) -> Judgement:
    return run_on_copy(task, version, "ruff", "check", "--output-format", "concise")


def checks_pass(context: Context) -> Judgement:
    if not (combined := context.fact("check_change")):
        return Judgement.unknown("Call check_change.")
    said = " ".join(context.fact(name).data["reason"] for name in combined.data["checks"])
    verdict = combined.data["verdict"]
    return Judgement(verdict=verdict, reason=f"At {combined.version[:12]}, {said}", final=True)


reviewer = Agent(
    "review",
    "Say whether the change is fit to merge.",
    inputs=Inputs,
    conditions=[Condition("checked", "the tests and the linter pass", checks_pass)],
    tools=[
        Panel(
            check_change,
            serves=["checked"],
            checks=[Tool(tests, cost=3, seconds=300), Tool(linter, seconds=300)],
            critics=[ModelCritic("reviewer", "Look in the diff for what tests would not catch.")],
        )
    ],
)


async def main(repository: str, revision: str) -> int:
    options = ClientConfig.load_client_connect_config()
    options.setdefault("target_host", "localhost:7233")
    plugin = FirsthandPlugin(roles=["agents"], agents=[reviewer])
    client = await Client.connect(**options, plugins=[plugin])
    async with Worker(client, task_queue="reviews"):
        report = await run_agent(
            "review",
            f"Review {revision}.",
            inputs={"repository": str(Path(repository).absolute()), "revision": revision},
            requester="ci",
            client=client,
            task_queue="reviews",
        )
    print(report.status, report.reply or report.reason)
    for finding in report.findings:
        print(f"{finding.severity}: {finding.message}")
    return report.status.exit_code


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
