"""The commands that start and answer agents."""

from typing import Annotated

import typer

from firsthand.cli.options import By, Config, Json, Requester, Run, Sign, Wait, person

app = typer.Typer()


@app.command(short_help="Give a task to an agent.")
def agent(
    name: Annotated[str, typer.Argument(help="refund, or one that your own workers know.")],
    task: Annotated[str, typer.Argument(help="Such as a support ticket; - for stdin.")],
    customer: Annotated[
        str | None, typer.Option(help="Whose ticket it is. Its text has no say.", metavar="ID")
    ] = None,
    given: Annotated[
        list[str] | None, typer.Option("--input", help="One of the agent's inputs.", metavar="K=V")
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="Your id for the task (default: a digest of it).")
    ] = None,
    requester: Requester = None,
    wait: Wait = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Give a task to an agent, in which a model proposes and only evidence can finish."""
    from firsthand.cli import agent

    inputs = agent.read_inputs(given or [], customer)
    fields = {"agent": name, "task": agent.read_task(task), "inputs": inputs, "key": key}
    raise typer.Exit(agent.run(wait, as_json, config, requester, **fields))


@app.command()
def answer(
    run: Run,
    text: Annotated[str, typer.Argument(help="The user's own words, such as yes.")],
    question: Annotated[
        str | None, typer.Option(help="Only if this is the open question's id.", metavar="ID")
    ] = None,
    by: By = None,
    sign: Sign = None,
    wait: Wait = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Answer an agent's question, and follow the run."""
    from firsthand.cli import signals

    call = signals.SignalCall(run, wait, as_json, config)
    raise typer.Exit(signals.answer(call, question, sign, text=text, by=person(by)))
