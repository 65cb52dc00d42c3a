"""Which servers behind the proxy carry the failures, and the links to them."""

from shlex import quote

from firsthand.core.measurement import relations
from firsthand.core.text import duration
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.report import Subject
from firsthand.diagnosis.targets import Caller, Target
from firsthand.integrations.http import ENDPOINT, ENDPOINT_FAILING, place_of
from firsthand.integrations.http.checks import proxy_faults
from firsthand.integrations.http.checks.symptom import Symptom
from firsthand.integrations.http.facts import Probe, Proxy
from firsthand.integrations.http.proxies.config import address_of, url_of
from firsthand.parsers.connections import is_loopback, join, split

_MOST = 3
_FROM_UPSTREAM = ("refused", "timed_out", "broken", "application", "no_upstream")
_JUST_BEFORE = 120  # seconds


def follow(case: Case, proxy: Proxy | None, probe: Probe | None, symptom: Symptom) -> None:
    if not symptom.statuses:
        return
    if proxy and proxy.product:
        shown, possible = _carriers(proxy, symptom)
        urls = list(dict.fromkeys(shown + possible))
        for url in urls[:_MOST]:
            _behind_the_proxy(case, proxy, symptom, url, url in shown or len(urls) == 1)
    elif probe:
        # Whatever listens there is the application, or passes requests on in a way of its own.
        place = join(*place_of(probe.url))
        fact = case.cite("http", f"{case.target} is served at {place}.", counter="config")
        url, summary = (
            url_of(probe.url.partition(":")[0], place),
            f"{case.target} {symptom.in_words}.",
        )
        step = f"Read the log of what listens at {place}."
        caller = symptom.caller(case.target.id if case.target else None, [])
        _lead(case, symptom, url, [fact], summary, step, case.alert.host, caller)


def _carriers(proxy: Proxy, symptom: Symptom) -> tuple[list[str], list[str]]:
    """Those that are shown to carry failures, and those that may."""
    serving = [upstream for upstream in proxy.upstreams if upstream.serves]
    by_address = {address_of(upstream.url): upstream.url for upstream in proxy.upstreams}
    logged = symptom.episode.upstreams if symptom.episode else {}
    found = []
    for name, count in logged.items():
        group = [
            upstream.url for upstream in proxy.upstreams if upstream.group == name.partition("/")[0]
        ]
        if name != "-" and count >= 0.1 * max(logged.values()):
            own = proxy.names.get(name) or by_address.get(name.removeprefix("unix:"))
            found += [own] if own else group or [url_of("http", name)] * (":" in name)
    # A server that is down gives no 500, and does no harm if another takes its requests.
    kinds = {"timed_out"} if symptom.waits else set()
    kinds |= {"refused", "broken"} if 502 in symptom.statuses else set()
    in_errors = [e.upstream for e in proxy.errors if e.upstream and e.kind in kinds]
    refusing = {error.upstream for error in proxy.errors if error.kind == "refused"}
    waited = [upstream.url for upstream in serving if upstream.waiting and symptom.waits]
    every = [upstream.url for upstream in serving]
    up = [
        u.url
        for u in serving
        if u.url not in refusing and not u.state.startswith(("DOWN", "MAINT"))
    ]
    if found:
        return found, []
    # nginx logs no error for an upstream's own 500.
    may_be_others = symptom.statuses.keys() & {500, 503} or not in_errors + waited
    return in_errors + waited, (up or every) if may_be_others else []


def _behind_the_proxy(case: Case, proxy: Proxy, symptom: Symptom, url: str, is_shown: bool) -> None:
    upstream = next((upstream for upstream in proxy.upstreams if upstream.url == url), None)
    errors = [e for e in proxy.errors if e.kind in _FROM_UPSTREAM and e.upstream == url][:2]
    said = [proxy_faults.cite(case, error) for error in errors]
    state = (
        f" Its health check says {upstream.state}."
        if upstream and upstream.state.startswith("DOWN")
        else ""
    )
    fact = case.cite(
        "proxy",
        f"{proxy.product} passes these requests to {url}, by {proxy.config}.{state}",
        counter="config",
        values=relations(str(case.target), {"depends on": url}),
    )
    kinds = {error.kind for error in errors}
    flags = "".join(symptom.episode.flags) if symptom.episode else ""
    why = "is slow to answer" if symptom.in_words == "is slow" else "fails them"
    if "refused" in kinds or "SC" in flags:
        why = "refuses connections"
    elif "timed_out" in kinds or "sH" in flags:
        why = f"doesn't answer in time{proxy.timeout and f' ({proxy.timeout})'}"
    elif "broken" in kinds or "SH" in flags:
        why = "closes connections without an answer"
    elif state:
        why = f"fails its health check ({upstream and upstream.state})"
    summary = f"{proxy.product} {symptom.in_words} because its upstream {url} {why}."
    since = symptom.episode.since if symptom.episode else 0
    if proxy.config_changed and -2 <= (before := since - proxy.config_changed) <= _JUST_BEFORE:
        summary += f" Its config was changed {duration(max(0, before))} before that began."
    ip = split(address_of(url))[0]
    step = (
        f"Compare the upstream's address, time-outs and health check in {quote(proxy.config)} "
        "with it."
    )
    texts = [error.text for error in errors if error.kind == "application"]
    caller = symptom.caller(case.target.id if case.target else None, texts)
    caller = caller.model_copy(update={"suspected": is_shown or None})
    host = case.alert.host if is_loopback(ip) else ip
    _lead(case, symptom, url, [fact, *said], summary, step, host, caller)


def _lead(
    case: Case,
    symptom: Symptom,
    url: str,
    facts: list[Fact],
    summary: str,
    step: str,
    host: str | None,
    caller: Caller,
) -> None:
    link, *said = facts
    behind = case.neighbour(
        Target(type=ENDPOINT, id=url), ENDPOINT_FAILING, link, host=host, caller=caller
    )
    suspect = case.propose(
        "upstream_failing",
        summary,
        [symptom.facts[0], link],
        explains=True,
        next_step=step,
        subject=Subject(upstream=url),
        because=behind,
        fallback=True,
    )
    for other in (*symptom.facts[1:], *said):
        case.cross_check(suspect, other, agrees=True)
    if said:
        link.readings.append(said[0].readings[0])
