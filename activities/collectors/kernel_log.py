"""The OOM killer's lines from the kernel's ring buffer, or else from the journal."""

from firsthand.activities.collectors import proc
from firsthand.activities.collectors.request import Request
from firsthand.activities.host import Host, Unavailable
from firsthand.core.times import from_seconds, short
from firsthand.diagnosis.capture import Frame, Seen
from firsthand.engine import engine
from firsthand.engine.patterns import compile_pattern
from firsthand.parsers.kernel import OOM_LINES, from_kmsg
from firsthand.parsers.logs import SYNTAX, clock

_MAX_LINES = 400


def collect(host: Host, request: Request) -> Seen:
    blind, source = "", "the kernel's ring buffer"
    try:
        records = host.read("/dev/kmsg", 32 * 2**20).decode(errors="replace")
        data = from_kmsg(records, proc.booted(host)).encode()
        blind = _lost(data, host, request)
    except OSError as error:
        data, source = _journal(host, f"/dev/kmsg: {error.strerror}"), "the journal"
    spans = engine().find_lines(data, compile_pattern(OOM_LINES))[-_MAX_LINES:]
    text = b"\n".join(data[start:end] for start, end in spans).decode(errors="replace")
    lines = data.count(b"\n")
    return Seen([Frame(host.now(), {"kernel": text})], f"read {lines} lines of {source}", blind)


def _lost(data: bytes, host: Host, request: Request) -> str:
    """The buffer is a ring: on a noisy host its oldest line may be younger than the window."""
    lines = engine().read_log(data[:4096], SYNTAX, clock(from_seconds(host.now())), None, None)
    oldest = next((stamp[0] / 1e6 for _, stamp, _ in lines if stamp), host.now())
    if oldest > max(request.window.start.timestamp(), proc.booted(host) + 1):
        return f"the kernel log reaches back only to {short(from_seconds(oldest))}"
    return ""


def _journal(host: Host, why: str) -> bytes:
    try:
        output = host.run(
            ["journalctl", "-k", "-q", "--no-pager", "-o", "short-unix", "-n", "5000"]
        )
    except Unavailable as error:
        raise Unavailable(f"{why}; {error}") from None
    if not output.data.strip():  # without the right to read it, it prints nothing and succeeds
        raise Unavailable(f"{why}, and the journal shows no kernel lines to this user")
    return output.data
