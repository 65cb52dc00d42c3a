"""Logs, reduced where they are read to their new patterns and last errors."""

from firsthand.core.alert import OTHER
from firsthand.core.text import size
from firsthand.core.times import from_seconds
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import MAX_OUTPUT, Host, Unavailable
from firsthand.integrations.linux import KINDS, linux
from firsthand.integrations.linux.facts import LogDigest, Logs
from firsthand.integrations.linux.log_digest import digest_log
from firsthand.integrations.linux.services import service_name

_SYSTEM_LOGS = ("/var/log/syslog", "/var/log/messages")
_PACKED = (".gz", ".xz", ".zst", ".bz2", ".zip")
_MAX_FILES, _TAIL = 16, 16 * 2**20


@linux.collector(
    "logs",
    kinds=(*KINDS, OTHER),
    order=90,
    shared_by=lambda request: (request.window, service_name(request.alert)),
)
def collect(host: Host, request: Request) -> CollectorResult:
    name = service_name(request.alert)
    blind: list[str] = []
    paths = _paths(host, request, name and name.removesuffix(".service"), blind)
    digests = [digest for path in paths if (digest := _file(host, request, path, blind))]
    if host.glob("/run/systemd/journal"):
        units = [name, None] if name else [None]
        digests += [digest for unit in units if (digest := _journal(host, request, unit, blind))]
    if not digests and not request.settings.logs:
        raise Unavailable("; ".join(blind) or "no log was found (set `logs` in firsthand.toml)")
    frame = Frame(host.now(), facts=Logs(digests=digests).model_dump())
    return CollectorResult(
        [frame], f"read {len(digests)} log(s) written in the window", "; ".join(blind)
    )


def _paths(host: Host, request: Request, service: str | None, blind: list[str]) -> list[str]:
    """Only config names files. An alert comes from outside, and must not choose what is read."""
    usual = [
        *_SYSTEM_LOGS,
        *([f"/var/log/{service}.log", f"/var/log/{service}/*log"] if service else []),
    ]
    written: dict[str, float] = {}
    for pattern in [*request.settings.logs, *usual]:
        found = [
            path for path in host.glob(pattern) if host.is_file(path) and not path.endswith(_PACKED)
        ]
        if not found and pattern not in usual:
            blind.append(f"no readable file matches {pattern}")
        written |= {path: host.stat(path).st_mtime for path in found}
    fresh = [path for path in written if written[path] >= request.window.start.timestamp()]
    if len(fresh) > _MAX_FILES:
        blind.append(f"only the newest {_MAX_FILES} of {len(fresh)} logs were read")
    return sorted(fresh, key=lambda path: -written[path])[:_MAX_FILES]


def _file(host: Host, request: Request, path: str, blind: list[str]) -> LogDigest | None:
    host.pause()
    try:
        data, info = host.read(path, _TAIL, tail=True), host.stat(path)
    except OSError as error:
        blind.append(f"{path}: {error.strerror}")
        return None
    digest = digest_log(
        path, data, request.window, from_seconds(host.now()), host.utc_offset(), info.st_mtime
    )
    if info.st_size > _TAIL and not digest.has_baseline:
        blind.append(f"the last {size(_TAIL)} of {path} don't cover the window")
    return digest


def _journal(host: Host, request: Request, unit: str | None, blind: list[str]) -> LogDigest | None:
    which = [f"--unit={unit}"] if unit else ["--priority=warning"]
    try:
        # Newest first, so that the cap cuts the oldest lines.
        output = host.run(
            [
                "journalctl",
                "-q",
                "--no-pager",
                "-r",
                "-n",
                "1500",
                "-o",
                "json",
                "--all",  # or a message over 4 kB comes as null
                "--output-fields=MESSAGE,PRIORITY",
                *which,
            ],
            5,
        )
    except Unavailable as error:
        blind.append(f"the journal: {error}")
        return None
    if not output.data.strip() and not output.cut:
        blind.append(f"the journal shows this user nothing{f' for {unit}' if unit else ''}")
        return None
    data = b"\n".join(reversed(output.data.splitlines()))
    digest = digest_log(
        f"the journal of {unit}" if unit else "the journal",
        data,
        request.window,
        from_seconds(host.now()),
        0,
    )
    if output.cut and not digest.has_baseline:
        blind.append(f"the last {size(MAX_OUTPUT)} of {digest.source} don't cover the window")
    return digest
