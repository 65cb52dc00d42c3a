"""A collector that runs one program, such as those under [collectors] in the config."""

from collections.abc import Sequence

from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.integration import CollectorSpec
from firsthand.diagnosis.request import Request
from firsthand.diagnosis.settings import Command
from firsthand.hosts.host import Host


def run_program(
    host: Host, argv: Sequence[str], timeout: float = 8, blind: str = ""
) -> CollectorResult:
    first = Frame(host.now())
    output = host.run(argv, timeout)
    last = Frame(host.now(), {"stdout": output.text})
    lines = output.data.count(b"\n")
    return CollectorResult(
        [first, last],
        f"`{' '.join(argv)}` printed {lines} lines",
        "its output was cut at the cap" if output.cut else blind,
    )


def command_collector(name: str, command: Command) -> CollectorSpec:
    def collect(host: Host, request: Request) -> CollectorResult:
        result = run_program(host, command.command, command.timeout_seconds)
        result.frames[-1].facts["custom"] = True
        return result

    return CollectorSpec(
        name, collect, shared_by=lambda _: None, seconds=lambda _: command.timeout_seconds
    )
