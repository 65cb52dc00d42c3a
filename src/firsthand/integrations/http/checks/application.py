"""An application behind a proxy: its own faults, and what its requests wait for or fail on."""

import re
from dataclasses import dataclass

from firsthand.core.measurement import measurements, relations
from firsthand.diagnosis.case import Case, Fact, Suspect
from firsthand.diagnosis.report import Subject
from firsthand.diagnosis.targets import Caller, Target
from firsthand.integrations.http import ENDPOINT, ENDPOINT_FAILING, http
from firsthand.integrations.http.checks import application_faults, url
from firsthand.integrations.http.checks.application_faults import POOL, Application
from firsthand.integrations.http.checks.dependencies import Link, links_of
from firsthand.integrations.http.checks.symptom import Symptom
from firsthand.integrations.http.facts import Dependencies, Probe
from firsthand.parsers.connections import is_loopback, split
from firsthand.servers.facts import LoggedError, ServerProcess
from firsthand.servers.faults import TIMED_OUT
from firsthand.servers.session_faults import brief

_USUAL_PORTS = {5432: "postgres", 3306: "mysql", 6379: "redis"}
_MOST_LINKS, _FEWEST_WARNINGS = 5, 3
_BARE_ERROR_PAGE = re.compile(
    r"(?i)(?:\d{3}|internal|server|error|bad|gateway|time-?out|service|temporarily|unavailable"
    r"|nginx\S*|\W)*+"
)


@http.check(ENDPOINT_FAILING)
def check(case: Case) -> None:
    caller = case.caller or _as_its_client(case)
    if not caller or not (process := case.reduced("application", ServerProcess)):
        return
    app = Application(case, process, caller, *_errors(case, process, caller))
    if application_faults.is_gone(app):
        return
    known = case.reduced("dependencies", Dependencies) or Dependencies()
    links = links_of(known, process, app.errors)
    is_late = any(re.search(f"{POOL}|{TIMED_OUT}", error.text) for error in app.errors)
    waits = caller.waits or is_late
    # One connection that always waits is a listener in the background, not a request.
    least = max(0.5, min(2, 0.5 * process.held))
    # Without its processes, the connections are all its user's, so they only suggest where to look.
    leads = [Lead(link, bool(waits and process.pid) and link.waiting >= least) for link in links]
    suspected = [lead for lead in leads if lead.is_awaited or lead.link.errors]
    if not application_faults.has_symptom(app, bool(suspected)):
        return
    traced = [error for lead in suspected for error in lead.link.errors]
    application_faults.first(app, [e for e in app.errors if e not in traced], bool(suspected))
    suspected.sort(key=lambda lead: -lead.link.waiting - sum(e.count for e in lead.link.errors))
    for lead in suspected[:_MOST_LINKS]:
        _propose(app, lead, waits, True)
    application_faults.last(app, [e for e in app.errors if e not in traced])
    rest = [lead for lead in leads if lead not in suspected and lead.link.server]
    is_explained = suspected or any(not suspect.fallback for suspect in case.suspects)
    for lead in rest[: max(0, _MOST_LINKS - len(suspected))]:
        _propose(app, lead, waits, False if is_explained else None)


@dataclass
class Lead:
    link: Link
    is_awaited: bool


def _as_its_client(case: Case) -> Caller | None:
    """For an endpoint that the user began at."""
    if not (probe := case.reduced("http", Probe)):
        return None
    fact, worst = url.cite(case, probe), url.worst_of(probe)
    case.symptom(fails := url.is_failing(probe, worst), fact)
    if url.stops_early(worst):
        url.propose(case, probe, fact)
    elif fails:
        return Symptom.of(case, [fact], None, worst, False).caller(None, [])
    return None


def _errors(
    case: Case, process: ServerProcess, caller: Caller
) -> tuple[list[LoggedError], list[LoggedError]]:
    """Those that go with the failures, and the rest, such as warnings that it lives with."""
    recent = [error for error in process.errors if error.last >= caller.since]
    new = [error for error in recent if not error.is_old]
    # A warning explains no failure, unless it is all that the failures come with.
    grave = [error for error in new if not error.is_warning]
    grave = grave or [error for error in new if caller.fails and error.count >= _FEWEST_WARNINGS]
    # Errors that stopped while requests went on failing belong to something earlier.
    latest = max((error.last for error in grave), default=0)
    chosen = [e for e in grave if e.last >= latest - 2 - 3 * (e.last - e.first) / e.count]
    # PHP's errors, and an error page's text, are seen only in front of it.
    chosen += [
        LoggedError(source="Its answer", text=text, count=1, first=caller.at, last=caller.at)
        for text in (caller.errors if caller.service and all(e.is_warning for e in chosen) else ())
        if not _BARE_ERROR_PAGE.fullmatch(text)
    ]
    return chosen, [error for error in recent if error not in chosen]


def _propose(app: Application, lead: Lead, waits: bool, suspected: bool | None) -> Suspect:
    case, link, server = app.case, lead.link, lead.link.server
    said = [app.cite_error(error) for error in link.errors[:2]]
    facts = [*filter(None, [_cite_link(app, lead)]), *said]
    key = facts[0] if lead.is_awaited or not said else said[0]
    what = f"wait on {link.name}" if lead.is_awaited else f"fail on {link.name}"
    summary = f"The requests of {app.name} {what}."
    summary += f' It logs: "{link.errors[0].text}"' if said else f" {key.content}"
    if not suspected:
        summary = f"{app.title}, which is failing, uses {link.name}. {case.symptoms[0][1].content}"
    ports = tuple(port for peer in link.peers for port in peer.ports)
    caller = Caller(
        at=app.caller.at,
        since=app.caller.since,
        suspected=suspected,
        well=app.caller.well,
        waits=lead.is_awaited or (waits and (not suspected or not server or not ports)),
        fails=app.caller.fails,
        errors=tuple(error.text for error in (link.errors if suspected else app.errors)[:4]),
        ports=ports,
    )
    host, port = split(link.address)
    step = (
        f"Check the way from it to {link.address}, and its settings for that: `ss -tnpi dst "
        f"{link.address}`."
    )
    if server:
        target, kind, machine = server.target, server.kind, server.machine
    else:  # an address from a socket or a log is only watched, and never contacted
        target, kind = (
            Target(type=ENDPOINT, id=f"tcp://{'unix:' * (not port)}{link.address}"),
            ENDPOINT_FAILING,
        )
        machine = (case.alert.host or "") if is_loopback(host) else host
        if system := _USUAL_PORTS.get(port):
            case.gap(
                "dependencies", f"{link.address} is in no [{system}.NAME] table, so it wasn't asked"
            )
    # Each client's own sessions are looked for, but one look for context does for all.
    labels = {} if suspected is False else {"client": app.process.address}
    suspect = case.propose(
        "dependency_slow" if lead.is_awaited else "dependency_failing",
        summary,
        [key],
        explains=True,
        next_step=step,
        subject=Subject(dependency=link.name),
        because=case.neighbour(target, kind, key, labels=labels, host=machine, caller=caller),
        fallback=True,
    )
    for other in (fact for fact in facts if fact is not key):
        case.cross_check(suspect, other, agrees=True)
    return suspect


def _cite_link(app: Application, lead: Lead) -> Fact | None:
    link, values = lead.link, relations(app.process.address, {"depends on": lead.link.name})
    if lead.is_awaited:
        longest = max(peer.longest for peer in link.peers)
        text = (
            f"{link.waiting:.0f} of its {link.connections} connection(s) to {link.address} await "
            f"an answer, for up to {brief(longest)}."
        )
        values += measurements(link.name, {"connections awaiting an answer": round(link.waiting)})
    elif link.peers:
        who = "It" if app.process.pid else "Its user"
        text = f"{who} has {link.connections} connection(s) to {link.name} at {link.address}."
    elif link.server and link.server.declared:
        return app.case.cite(
            "dependencies", f"The config says that it depends on {link.name}.", values=values
        )
    else:
        return None
    return app.case.cite("application", text, counter="sockets", values=values)
