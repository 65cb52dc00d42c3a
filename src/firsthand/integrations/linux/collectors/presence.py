"""Which of the processes in focus still run. It is asked again and again, so it reads little."""

from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.diagnosis.targets import PRESENCE
from firsthand.hosts.host import Host
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.collectors import proc


@linux.collector(PRESENCE, kinds=(), doctor=False)
def collect(host: Host, request: Request) -> CollectorResult:
    listed = set(proc.pids(host)).intersection(request.focus.pids)
    frame = Frame(host.now(), processes=proc.identify(host, listed, deep=False))
    return CollectorResult(
        [frame], f"looked for {len(request.focus.pids)} process(es)", proc.hidden(host)
    )
