"""The faults that are an application's own."""

import re
from dataclasses import dataclass
from typing import Any

from firsthand.core.measurement import measurements
from firsthand.core.text import percent
from firsthand.diagnosis.case import Case, Fact, Suspect
from firsthand.diagnosis.report import Subject
from firsthand.diagnosis.targets import Caller
from firsthand.parsers.connections import split
from firsthand.servers import host_faults
from firsthand.servers.facts import LoggedError, ServerProcess
from firsthand.servers.session_faults import brief

POOL = (
    r"(?i)PoolTimeout|PoolError|QueuePool limit|Connection is not available"
    r"|\bpool\b.{0,30}?(?:exhausted|empty|timed? ?out|full|busy)|(?:timed? ?out"
    r"|wait).{0,40}?\bpool\b"
    r"|(?:get|obtain|acquire|check ?out) an? (?:\w+ )?connection"
    r"|\bno (?:free|idle|available|more) (?:\w+ )?(?:conn|slot)"
    r"|\bno (?:\w+ )?connections? (?:is )?(?:free|available)"
    r"|waiting for (?:an? )?(?:\w+ )?connection"
)
_A_BUG = re.compile(
    r"\b(?:Key|Type|Attribute|Name|Index|ZeroDivision|Value|Import|ModuleNotFound|Syntax|Assertion"
    r"|Reference|UnboundLocal|NoMethod)Error\b|NullPointer|nil pointer|Call to undefined"
    r"|Parse error"
)
_CRASHED = re.compile(
    r"was sent SIG(?!TERM|INT|HUP)|exited on signal|[Ss]egfault|exited with code [1-9]"
)
_OF_ITS_WORKERS = re.compile(r"WORKER TIMEOUT|max_children|was sent SIG|SystemExit|seems busy")


@dataclass
class Application:
    case: Case
    process: ServerProcess
    caller: Caller
    errors: list[LoggedError]
    noise: list[LoggedError]

    @property
    def name(self) -> str:
        process = self.process
        return (
            f"the application at {process.address}"
            + f" ({process.command}, pid {process.pid})" * bool(process.pid)
        )

    @property
    def title(self) -> str:
        return f"T{self.name[1:]}"

    @property
    def asked(self) -> dict[str, Any] | None:
        return self.case.frames("application")[-1].facts.get("asked")

    @property
    def is_queued(self) -> bool:
        return min(self.process.queue, default=0) > 0

    def cite(self, text: str, counter: str = "sockets", **more: Any) -> Fact:
        return self.case.cite("application", text, counter=counter, **more)

    def cite_error(self, error: LoggedError) -> Fact:
        return host_faults.cite_error(self.case, "application", error)

    def propose(
        self, kind: str, summary: str, facts: list[Fact], step: str, **more: Any
    ) -> Suspect:
        process = self.process
        subject = Subject(
            pid=process.pid, command=process.command or None, port=split(process.address)[1] or None
        )
        suspect = self.case.propose(
            kind, summary, facts[:1], explains=True, next_step=step, subject=subject, **more
        )
        for other in facts[1:]:
            self.case.cross_check(suspect, other, agrees=True)
        return suspect


def is_gone(app: Application) -> bool:
    """Whether nothing is there that could use a dependency."""
    process, port = app.process, split(app.process.address)[1]
    if not process.listening:
        fact = app.cite(
            f"Nothing listens at {process.address}.",
            values=measurements(process.address, {"listeners": 0}),
        )
        words = (
            sorted(app.errors, key=lambda error: error.last)[-1:]
            if not app.caller.ports and app.caller.service
            else []
        )
        summary = f"Nothing listens at {process.address}: it is down, or the address is wrong."
        summary += "".join(f' Its log ends with "{error.text}"' for error in words)
        step = (
            f"Start it, or correct the address. See what listens: `ss -l{'t' if port else 'x'}np`."
        )
        app.propose("not_listening", summary, [fact], step).facts += map(app.cite_error, words)
    elif process.suspended:
        fact = app.cite(
            f"{app.title} does not answer: a signal or a debugger has suspended its workers.",
            "processes",
        )
        step = f"Let it go on: `kill -CONT {process.pid}; pkill -CONT -P {process.pid}`."
        app.propose("suspended", fact.content, [fact, *_cite_asked(app, only_failed=True)], step)
    else:
        return False
    app.case.symptom(True, fact)
    return True


def has_symptom(app: Application, points_further: bool) -> bool:
    case, process, asked = app.case, app.process, app.asked
    case.context += [app.cite_error(error) for error in app.noise[:2]]
    seen = [app.cite_error(error) for error in app.errors[:2]]
    if process.held >= 0.5 or app.is_queued or points_further:
        seen += [_cite_load(app)] if process.held or app.is_queued or not seen else []
    seen += _cite_asked(app, only_failed=True)
    for fact in seen:
        case.symptom(True, fact)
    if seen:
        return True
    is_same_route = asked and (not app.caller.routes or f"GET {asked['path']}" in app.caller.routes)
    # Of several servers, the proxy's log may not say which one fails.
    is_clear = is_same_route or app.caller.ports or (not app.caller.suspected and process.logs)
    if is_clear or not (app.caller.fails and app.caller.suspected):
        case.symptom(False if is_clear else None, (_cite_asked(app) or [_cite_load(app)])[0])
        return False
    routes = ", ".join(app.caller.routes[:3]) or "its requests"
    case.symptom(True, app.cite(f"Its proxy has seen it fail {routes}.", "caller", quoted=True))
    return True


def first(app: Application, untraced: list[LoggedError], points_further: bool) -> None:
    """The causes that stand whatever is found further on."""
    process, limit = app.process, app.process.descriptor_limit

    def saying(pattern: str) -> list[Fact]:
        return [app.cite_error(e) for e in untraced if re.search(pattern, e.text, re.I)][:1]

    said = saying("too many open files")
    if said or (limit and process.descriptors >= limit - 2):
        text = (
            f"{app.title} has run out of file descriptors: a worker has {process.descriptors} of "
            f"{limit}."
        )
        step = f"See what it leaks, then restart it: `ls -l /proc/{process.pid or 'PID'}/fd`."
        app.propose(
            "descriptors_exhausted",
            text,
            [app.cite(text, "descriptors"), *said] if limit else said,
            step,
        )
    elif (
        (said := saying(host_faults.NO_SPACE)) and process.disk and host_faults.has_no_room(process)
    ):
        fact, disk = host_faults.to_disk(app.case, "application", process, app.title)
        app.propose(
            "disk_full",
            fact.content,
            [fact, *said],
            f"Free some space for {process.disk.path}.",
            because=disk,
        )
    elif bugs := [error for error in untraced if _A_BUG.search(error.text) and error.count > 1]:
        _logs_errors(app, bugs[0], fallback=False)
    elif (
        app.caller.waits
        and not points_further
        and host_faults.is_crowded_out(process, process.held)
    ):
        fact, cpu = host_faults.to_cpu(app.case, "application", process, app.title)
        app.propose(
            "cpu_starved",
            fact.content,
            [fact],
            "See what else runs there: `top`.",
            because=cpu,
            fallback=True,
        )


def last(app: Application, untraced: list[LoggedError]) -> None:
    """What is left to say if nothing that it depends on is at fault."""
    process = app.process
    own = [error for error in untraced if not _OF_ITS_WORKERS.search(error.text)]
    of_workers = [e for e in untraced + app.noise if _OF_ITS_WORKERS.search(e.text)][:1]
    crashes = [e for e in untraced + app.noise if _CRASHED.search(e.text) and not e.is_old]
    if not process.pid and app.caller.waits and all(re.search(POOL, error.text) for error in own):
        summary = f"{app.title} is slow, and what it waits for can't be seen by this user."
        step = "Diagnose as root or as its user, or name its databases under `depends_on`."
        app.propose("application_slow", summary, [app.case.symptoms[0][1]], step, fallback=True)
    elif pool := [error for error in app.errors if re.search(POOL, error.text)]:
        summary = f'{app.title} has no free connection in its pool: "{pool[0].text}"'
        step = (
            "Look for code that keeps connections, and restart it. Count them: "
            f"`ss -tnp | grep -c pid={process.pid or 'PID'},`."
        )
        app.propose("pool_exhausted", summary, [app.cite_error(pool[0])], step, fallback=True)
        # It says more than that its requests fail on the database.
        awaited = [
            s for s in app.case.suspects[:-1] if s.kind == "dependency_slow" or not s.fallback
        ]
        app.case.suspects.insert(len(awaited), app.case.suspects.pop())
    elif crashes and not any("WORKER TIMEOUT" in error.text for error in app.errors):
        summary = f'The workers of {app.name} crash: "{crashes[0].text}"'
        step = "Look for a core dump or a kill for memory: `coredumpctl list; dmesg -T | tail`."
        app.propose("workers_crash", summary, [app.cite_error(crashes[0])], step, fallback=True)
    elif own:
        _logs_errors(app, own[0], fallback=True)
    elif process.pid and (process.held or app.is_queued):
        is_full = app.is_queued or any("max_children" in error.text for error in of_workers)
        what = f"has all its {process.workers} worker(s) busy" if is_full else "is slow by itself"
        doing = (
            f"uses {percent(process.cores)} of a core"
            if process.cores >= 0.5
            else "is mostly asleep"
        )
        load = _cite_load(app)
        summary = f"{app.title} {what}, and {doing}. {load.content}"
        summary += "".join(f' It logs "{error.text}"' for error in of_workers)
        step = (
            "See what they do before you add workers: `top -H -p $(pgrep -d, -P "
            f"{process.pid}),{process.pid}`."
        )
        facts = [load, *map(app.cite_error, of_workers), *_cite_asked(app, only_failed=True)]
        app.propose(
            "workers_busy" if is_full else "application_slow", summary, facts, step, fallback=True
        )
    elif untraced:
        _logs_errors(app, untraced[0], fallback=True)
    elif not app.case.suspects:
        fact = app.case.symptoms[0][1]
        summary = f"{app.title} fails, and no log says why. {fact.content}"
        app.propose(
            "application_errors",
            summary,
            [fact],
            "Name its log under `logs`, and its databases under `depends_on`, and diagnose again.",
            fallback=True,
        )


def _logs_errors(app: Application, error: LoggedError, fallback: bool) -> None:
    summary = f'{app.title} fails with an error of its own: "{error.text}"'
    step = "Mend it, or roll back its last change."
    step += f" See it in full: `tail -n 100 {error.source}`." * error.source.startswith("/")
    facts = [app.cite_error(error), *_cite_asked(app, only_failed=True)]
    app.propose("application_errors", summary, facts, step, fallback=fallback)


def _cite_load(app: Application) -> Fact:
    process, queued = app.process, max(app.process.queue, default=0)
    held = max(process.held, process.accepted if process.address.startswith("/") else 0)
    age = f", for up to {brief(process.longest)}" * bool(process.longest)
    return app.cite(
        f"It holds {held:.0f} unanswered request(s){age}, and {queued} wait to be accepted.",
        values=measurements(
            process.address, {"unanswered requests": round(held), "queued": queued}
        ),
    )


def _cite_asked(app: Application, only_failed: bool = False) -> list[Fact]:
    if not (asked := app.asked) or (only_failed and (asked["status"] or 500) < 500):
        return []
    answer = (
        f"answers {asked['status']}"
        if asked["status"]
        else f"gives no answer in {asked['seconds']} s"
    )
    return [app.cite(f"Asked directly for {asked['path']}, it {answer}.", "direct request")]
