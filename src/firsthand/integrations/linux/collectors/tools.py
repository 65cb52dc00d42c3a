"""Collectors that run one program. They confirm what /proc shows; none is required."""

from collections.abc import Sequence

from firsthand.config.settings import Command
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.hosts.host import Host, Unavailable
from firsthand.integrations.linux.collectors import proc
from firsthand.integrations.linux.collectors.request import Collector, Request


def _run(host: Host, argv: Sequence[str], timeout: float = 8, blind: str = "") -> CollectorResult:
    first = Frame(host.now())
    output = host.run(argv, timeout)
    last = Frame(host.now(), {"stdout": output.text})
    lines = output.data.count(b"\n")
    return CollectorResult(
        [first, last],
        f"`{' '.join(argv)}` printed {lines} lines",
        "its output was cut at the cap" if output.cut else blind,
    )


def top(host: Host, request: Request) -> CollectorResult:
    return _run(host, ["top", "-b", "-n", "2", "-d", "1.5", "-w", "512"], blind=proc.hidden(host))


def pidstat(host: Host, request: Request) -> CollectorResult:
    return _run(host, ["pidstat", "-u", "2", "1"], blind=proc.hidden(host))


def iostat(host: Host, request: Request) -> CollectorResult:
    return _run(host, ["iostat", "-d", "-x", "-k", "-y", "2", "1"])


def ss(host: Host, request: Request) -> CollectorResult:
    return _run(host, ["ss", "-l", "-t", "-n"])


def perf(host: Host, request: Request) -> CollectorResult:
    if not request.focus.pids:
        return CollectorResult([], "no process needed a profile")
    pid, first = request.focus.pids[0], Frame(host.now())
    # Through pipes and with no build-id cache, so that nothing is written to the host.
    record = ["perf", "record", "-q", "-N", "-B", "-e", "cpu-clock", "-F", "199", "-o", "-"]
    samples = host.run([*record, "-p", str(pid), "--", "sleep", "1"])
    if samples.cut:
        raise Unavailable("perf recorded more than the cap")
    report = host.run(
        ["perf", "report", "-q", "--stdio", "--sort", "dso,sym", "-i", "-"], stdin=samples.data
    )
    text = "\n".join(report.text.splitlines()[:30])
    return CollectorResult(
        [first, Frame(host.now(), {"stdout": text}, {"pid": pid})], f"sampled pid {pid} for 1 s"
    )


def command(spec: Command) -> Collector:
    def collect(host: Host, request: Request) -> CollectorResult:
        seen = _run(host, spec.command, spec.timeout_seconds)
        seen.frames[-1].facts["custom"] = True
        return seen

    return collect
