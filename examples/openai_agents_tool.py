"""A Firsthand refund as a tool of an OpenAI Agents SDK agent on Temporal.

The refund happens once, waits for any approval and is verified. The agent's own words are not
checked, so the result carries the action's stop beside them. It needs temporalio-openai-agents.
Run it beside a Temporal server, with a model set and a payment in the ledger:
python examples/openai_agents_tool.py ticket-7 p-1 CNY "Please refund 30.00 of my order."
"""

import asyncio
import os
import sys
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from openai import AsyncOpenAI
from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.openai_agents import ModelActivityParameters, OpenAIAgentsPlugin
from temporalio.worker import Worker

from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool

with workflow.unsafe.imports_passed_through():
    from iso4217 import Currency

    from firsthand import FirsthandPlugin, Refund, run_action


@dataclass
class Ticket:
    id: str
    payment: str
    currency: str
    text: str
    model: str


@workflow.defn
class Support:
    @workflow.run
    async def run(self, ticket: Ticket) -> list[str]:
        stops = []

        @function_tool
        async def refund(amount: str) -> str:
            """Refund this much of the customer's payment, such as 30.00."""
            minor = Decimal(amount).scaleb(Currency(ticket.currency).exponent)
            if minor != int(minor):
                return f"{amount} is too precise for {ticket.currency}."
            # The payment and the key come from the caller, so a second call can't pay again.
            params = Refund(payment=ticket.payment, amount=int(minor), currency=ticket.currency)
            report = await run_action(params, key=ticket.id, requester="support")
            stops.append(f"{report.status} {report.reason}")
            return stops[-1]

        instructions = "Deal with the ticket. Say that a refund is made only if it SUCCEEDED."
        agent = Agent("Support", instructions=instructions, tools=[refund], model=ticket.model)
        # In parts: version 1.1 of the integration misreads a plain string under openai 3.76.
        asked = [{"role": "user", "content": [{"type": "input_text", "text": ticket.text}]}]
        said = await Runner.run(agent, asked, run_config=RunConfig(tracing_disabled=True))
        return [*stops, f"The agent says: {said.final_output}"]


async def main(name: str, payment: str, currency: str, text: str) -> None:
    options = ClientConfig.load_client_connect_config()
    options.setdefault("target_host", "localhost:7233")
    openai = AsyncOpenAI(api_key=os.environ.get("OPENAI_API_KEY", "unused"), max_retries=0)
    agents = OpenAIAgentsPlugin(
        ModelActivityParameters(
            start_to_close_timeout=timedelta(seconds=120),
            retry_policy=RetryPolicy(maximum_attempts=3),
        ),
        model_provider=OpenAIProvider(openai_client=openai, use_responses=False),
    )
    # Firsthand comes second, since it wraps the converter that the other plugin sets.
    client = await Client.connect(**options, plugins=[agents, FirsthandPlugin(roles=["payments"])])
    async with Worker(client, task_queue="support", workflows=[Support]):
        ticket = Ticket(name, payment, currency, text, os.environ["FIRSTHAND_MODEL"])
        lines = await client.execute_workflow(Support.run, ticket, id=name, task_queue="support")
    print("\n".join(lines))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
