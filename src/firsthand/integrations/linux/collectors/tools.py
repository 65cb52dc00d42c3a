"""Collectors that run one program. They confirm what /proc shows; none is required."""

from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.hosts.commands import run_program
from firsthand.hosts.host import Host, Unavailable
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.collectors import proc


@linux.collector("top", extended=("cpu", "load"), order=30, shared_by=lambda _: None)
def top(host: Host, request: Request) -> CollectorResult:
    return run_program(
        host, ["top", "-b", "-n", "2", "-d", "1.5", "-w", "512"], blind=proc.hidden(host)
    )


@linux.collector("pidstat", extended=("cpu", "load", "disk_io"), order=31, shared_by=lambda _: None)
def pidstat(host: Host, request: Request) -> CollectorResult:
    return run_program(host, ["pidstat", "-u", "2", "1"], blind=proc.hidden(host))


@linux.collector("iostat", extended=("load", "disk_io"), order=32, shared_by=lambda _: None)
def iostat(host: Host, request: Request) -> CollectorResult:
    return run_program(host, ["iostat", "-d", "-x", "-k", "-y", "2", "1"])


@linux.collector("ss", kinds=("network",), shared_by=lambda _: None)
def ss(host: Host, request: Request) -> CollectorResult:
    return run_program(host, ["ss", "-l", "-t", "-n"])


@linux.collector("perf", extended=("cpu",), shared_by=lambda request: request.focus.pids)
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
