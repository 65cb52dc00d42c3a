"""Deploys and package changes in the window, and the jobs that are planned on this host."""

import posixpath
from datetime import tzinfo

from firsthand.config.environment import home
from firsthand.core.alert import OTHER
from firsthand.core.text import normalise
from firsthand.core.times import fixed_zone, read_zone
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Host, Unavailable
from firsthand.hosts.machine import is_this_machine
from firsthand.integrations.linux import KINDS, linux
from firsthand.integrations.linux.facts import Change, Changes, ScheduledJob
from firsthand.parsers import changes as parsers

_PACKAGE_LOGS = ("/var/log/dpkg.log", "/var/log/dnf.rpm.log", "/var/log/pacman.log")
_SYSTEM_TABLES = ("/etc/crontab", "/etc/cron.d/*")
_USER_TABLES = ("/var/spool/cron/crontabs", "/var/spool/cron")
_MAX_CHANGES = 200


@linux.collector(
    "changes", kinds=(*KINDS, OTHER), order=80, shared_by=lambda request: request.window
)
def collect(host: Host, request: Request) -> CollectorResult:
    zone, blind = fixed_zone(host.utc_offset()), list[str]()
    path = request.settings.deploys or str(home() / "deploys.jsonl")
    has_log = bool(request.settings.deploys) or host.is_file(path)
    releases = (
        [(release, path) for release in _deploys(host, request, path, zone, blind)]
        if has_log
        else []
    )
    for log in filter(host.is_file, _PACKAGE_LOGS):
        releases += [
            (release, log) for release in parsers.package_changes(_tail(host, log, blind), zone)
        ]
    found = [
        Change(
            time=at, name=release.name, version=release.version, source=posixpath.basename(source)
        )
        for release, source in releases
        if request.window.holds(at := release.time.timestamp(), at) and at <= host.now() + 60
    ]
    jobs = _windows(host, request, zone) + _cron(host, zone, blind) + _timers(host, blind)
    facts = Changes(
        deploys=sorted(found, key=lambda change: change.time)[-_MAX_CHANGES:],
        jobs=jobs[:_MAX_CHANGES],
        has_deploy_log=has_log,
        utc_offset=host.utc_offset(),
    )
    if not has_log:
        blind.append("no deploy records (set `deploys` in firsthand.toml)")
    coverage = f"found {len(found)} changes in the window and {len(jobs)} planned jobs"
    return CollectorResult(
        [Frame(host.now(), facts=facts.model_dump())], coverage, "; ".join(blind)
    )


def _tail(host: Host, path: str, blind: list[str]) -> str:
    try:
        return normalise(host.read(path, tail=True)).decode(errors="replace")
    except OSError as error:
        blind.append(f"{path}: {error.strerror}")
        return ""


def _deploys(
    host: Host, request: Request, path: str, zone: tzinfo, blind: list[str]
) -> list[parsers.Release]:
    records, unread = parsers.deploys(_tail(host, path, blind), zone)
    if unread:
        blind.append(
            f"{len(unread)} line(s) of {path}, such as line {unread[0]}, are no JSON object with "
            '"time" and "service"'
        )

    def is_its_name(name: str) -> bool:
        if host.names:
            return name.lower() in map(str.lower, host.names)
        return is_this_machine(name, request.settings.host_aliases)

    ours = {name for name in {r.host for r in records} if not name or is_its_name(name)}
    return [record for record in records if record.host in ours]


def _windows(host: Host, request: Request, zone: tzinfo) -> list[ScheduledJob]:
    return [
        ScheduledJob(
            name=job.name,
            source="config",
            due=due,
            until=due + job.minutes * 60,
            command=job.command,
        )
        for job in request.settings.planned
        if (
            due := parsers.last_due(
                job.schedule, host.now(), read_zone(job.timezone) if job.timezone else zone
            )
        )
    ]


def _cron(host: Host, zone: tzinfo, blind: list[str]) -> list[ScheduledJob]:
    tables = [(path, True) for pattern in _SYSTEM_TABLES for path in host.glob(pattern)]
    for folder in _USER_TABLES:
        try:
            tables += [(entry.path, False) for entry in host.entries(folder)]
        except PermissionError:
            blind.append("users' crontabs can't be read (permission denied)")
        except OSError:
            continue
    return [
        ScheduledJob(
            name=parsers.bare(command)[:60],
            source=path,
            due=due,
            schedule=schedule,
            command=command,
        )
        for path, with_user in tables
        if host.is_file(path)
        for schedule, command in parsers.crontab(_tail(host, path, blind), with_user)
        if (due := parsers.last_due(schedule, host.now(), zone))
    ]


def _timers(host: Host, blind: list[str]) -> list[ScheduledJob]:
    if not host.glob("/run/systemd/system"):
        return []  # systemd doesn't run here, so it has no timers to miss
    try:
        shown = host.run(["systemctl", "show", "--property=Id,Unit,LastTriggerUSec", "*.timer"], 3)
    except Unavailable as error:
        blind.append(f"systemd's timers: {error}")
        return []
    return [
        ScheduledJob(
            name=timer["Id"], source="systemd", due=fired.timestamp(), unit=timer.get("Unit")
        )
        for timer in parsers.systemd_units(shown.text)
        if (fired := parsers.systemd_time(timer.get("LastTriggerUSec")))
    ]
