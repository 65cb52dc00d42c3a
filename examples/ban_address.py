"""An action of your own: add an address to a block list, once, with approval for a network.

Run it beside a Temporal server: python examples/ban_address.py blocked.txt 192.0.2.7
"""

import asyncio
import sys
from ipaddress import IPv4Network
from pathlib import Path

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

from firsthand import FirsthandPlugin, run_action
from firsthand.extend import Action, Check, Operation, Params, Receipt, RuleDecision


class Ban(Params):
    action = "ban"

    network: IPv4Network


class BanAction(Action[Ban]):
    params = Ban

    def __init__(self, block_list: Path) -> None:
        self.file = block_list

    def resource(self, params: Ban) -> str:
        return str(self.file)

    def rules(self, op: Operation[Ban]) -> RuleDecision:
        if op.params.network.is_loopback:
            return RuleDecision.deny("That would ban this machine.")
        many = op.params.network.num_addresses > 1
        return RuleDecision.ask("It bans a whole network.") if many else RuleDecision.allow()

    def lookup(self, op: Operation[Ban]) -> Receipt | None:
        return Receipt(ref=op.id) if op.id in self.file.read_text() else None

    def execute(self, op: Operation[Ban]) -> Receipt:
        with self.file.open("a") as file:
            file.write(f"deny {op.params.network}; # {op.id}\n")
        return Receipt(ref=op.id)

    def verify(self, op: Operation[Ban], receipt: Receipt) -> Check:
        if f"deny {op.params.network}; # {receipt.ref}" in self.file.read_text().splitlines():
            return Check.passed(f"{self.file} denies {op.params.network}.")
        return Check.unknown(f"{self.file} doesn't hold the line.")


async def main(block_list: Path, network: str) -> None:
    block_list.touch()
    options = ClientConfig.load_client_connect_config()
    options.setdefault("target_host", "localhost:7233")
    plugin = FirsthandPlugin(actions=[BanAction(block_list)])
    client = await Client.connect(**options, plugins=[plugin])
    async with Worker(client, task_queue="bans"):
        ban = Ban(network=IPv4Network(network))
        report = await run_action(
            ban, key=f"ban-{network}", requester="abuse-desk", client=client, task_queue="bans"
        )
    print(report.status, report.reason)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).absolute(), sys.argv[2]))
