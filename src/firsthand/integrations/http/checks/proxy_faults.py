"""Failures that begin in the proxy itself. Each takes the statuses that it explains."""

from collections.abc import Collection
from shlex import quote

from firsthand.core.measurement import measurements
from firsthand.core.text import duration
from firsthand.diagnosis.case import Case, Fact, Suspect
from firsthand.diagnosis.report import Subject
from firsthand.diagnosis.targets import HOST, Target
from firsthand.integrations.http.checks.symptom import NO_ANSWER, SLOW, Symptom
from firsthand.integrations.http.facts import Proxy, ProxyError
from firsthand.integrations.http.proxies.access_log import CLIENT_LEFT

_ANY = (NO_ANSWER, SLOW, CLIENT_LEFT, 500, 502, 503, 504)
# For each kind of nginx's errors: the statuses that it gives, what it is, and what to look for.
_OWN = {
    "rate_limited": ((429, 503), "its rate limit turns requests away", "limit_req"),
    "connections_limited": (
        (429, 503),
        "its limit on connections turns requests away",
        "limit_conn",
    ),
    "workers_full": (_ANY, "its workers have run out of worker_connections", "worker_connections"),
    "descriptors": (_ANY, "it has run out of file descriptors", "worker_rlimit_nofile"),
    "ports": ((502,), "it has run out of local ports for its upstream", "keepalive"),
    "no_space": ((500,), "its disk is full", "temp_path"),
    "unresolved": ((502,), "the name of its upstream doesn't resolve in DNS", "resolver"),
    "header_too_big": ((502,), "the upstream's headers don't fit its buffer", "_buffer_size"),
    "body_too_large": ((413,), "request bodies are over its limit", "client_max_body_size"),
    "upstream_tls": ((502,), "its TLS handshake with the upstream fails", "proxy_ssl\\|proxy_pass"),
    "denied": (
        (403, 500, 502),
        "it is denied access to a file or socket",
        "user\\|_pass\\|temp_path",
    ),
    "redirect_loop": ((500,), "its config redirects in a cycle", "rewrite\\|try_files"),
    "script_missing": ((404,), "the script that it asks for doesn't exist", "SCRIPT_FILENAME"),
}


def cite(case: Case, error: ProxyError) -> Fact:
    upstream = f" ({error.upstream})" if error.upstream else ""
    return case.cite(
        "proxy",
        f'Its error log, {error.count} time(s): "{error.text}"{upstream}',
        counter="error log",
        at=error.last,
        quoted=True,
        values=measurements("the error log", {"such errors": error.count}),
    )


def suspended(case: Case, proxy: Proxy, facts: list[Fact]) -> None:
    text = (
        f"The workers of {proxy.product} (pid {proxy.pid}) are suspended by a signal or a debugger."
    )
    step = f"Let them go on: `kill -CONT {proxy.pid}; pkill -CONT -P {proxy.pid}`."
    fact = case.cite("proxy", text, counter="processes")
    case.propose("proxy_suspended", text, [fact, *facts], explains=True, next_step=step)


def propose(case: Case, proxy: Proxy, symptom: Symptom) -> None:
    def own(
        kind: str, statuses: Collection[int], why: str, fact: Fact, step: str
    ) -> Suspect | None:
        if not symptom.statuses.keys() & set(statuses):
            case.context.append(fact)
            return None
        summary = f"{proxy.product} {symptom.in_words} because {why}."
        summary += f" {fact.content}" * fact.quoted
        subject = Subject(proxy=proxy.product, master=proxy.pid)
        suspect = case.propose(
            kind, summary, [fact], explains=True, next_step=step, subject=subject
        )
        case.cross_check(suspect, symptom.facts[0], agrees=True)
        # A limit that is reached because requests pile up behind it is an effect.
        suspect.fallback = kind in ("workers_full", "connections_limited", "maxconn") and piles_up
        for status in () if suspect.fallback else statuses:
            symptom.statuses.pop(status, None)
        return suspect

    if proxy.suspended:
        suspended(case, proxy, symptom.facts)
        symptom.statuses.clear()
        return
    piles_up = (
        any(u.waiting or u.longest >= 0.25 for u in proxy.upstreams) or 504 in symptom.statuses
    )
    for error in {e.kind: e for e in reversed(proxy.errors) if e.kind in _OWN}.values():
        statuses, why, directive = _OWN[error.kind]
        step = f"Review it: `nginx -T -c {quote(proxy.config)} | grep -n '{directive}'`."
        if (
            suspect := own(error.kind, statuses, why, cite(case, error), step)
        ) and error.kind == "no_space":
            path = error.text.partition('"')[2].partition('"')[0]
            host = Target(type=HOST, id=case.alert.host)
            suspect.because = case.neighbour(
                host, "disk_space", suspect.facts[0], labels={"path": path}
            )
    if stale := _stale(case, proxy):
        step = (
            f"Test the config, and load it: `nginx -t -c {quote(proxy.config)} && kill -HUP "
            f"{proxy.pid}`."
        )
        own("stale_config", _ANY, "it runs on an old config, which was never reloaded", stale, step)
    if proxy.fixed_answer and _answers_itself(symptom):
        fact = case.cite(
            "proxy",
            f"{proxy.config} has `{proxy.fixed_answer}` for these routes.",
            counter="config",
            quoted=True,
        )
        codes = [
            code
            for code in symptom.statuses
            if str(code) in proxy.fixed_answer or "deny" in proxy.fixed_answer
        ]
        step = (
            "If it is not meant, such as maintenance that is over, undo it in "
            f"{quote(proxy.config)}."
        )
        own("fixed_answer", codes, "its own config tells it to", fact, step)
    if proxy.product == "HAProxy":
        serving = [upstream for upstream in proxy.upstreams if upstream.serves]
        check = f"`haproxy -c -f {quote(proxy.config)}`"
        if serving and all(one.state.startswith(("MAINT", "DRAIN")) for one in serving):
            names = ", ".join(f"{one.group}/{one.name} is {one.state}" for one in serving[:3])
            fact = case.cite(
                "proxy", f"Its statistics: {names}.", counter="statistics", quoted=True
            )
            step = (
                "If that is over, send its stats socket `set server "
                f"{serving[0].group}/{serving[0].name} state ready`."
            )
            own("servers_disabled", (503,), "all its servers are in maintenance", fact, step)
        is_queued = symptom.episode and any(flag[1] == "Q" for flag in symptom.episode.flags)
        for one in [u for u in serving if u.limit and (u.queued or is_queued)][:1]:
            text = (
                f"{one.group}/{one.name} takes {one.limit} at a time (maxconn), and {one.queued} "
                "wait in the queue."
            )
            fact = case.cite("proxy", text, counter="statistics", quoted=True)
            own(
                "maxconn",
                _ANY,
                "requests queue at its limit",
                fact,
                f"Raise maxconn, and test it: {check}.",
            )
        if proxy.full:
            fact = case.cite(
                "proxy", f"Its frontend {proxy.full}.", counter="statistics", quoted=True
            )
            own(
                "maxconn",
                _ANY,
                "it accepts no more connections",
                fact,
                f"Raise maxconn, and test it: {check}.",
            )


def _answers_itself(symptom: Symptom) -> bool:
    upstreams = symptom.episode.upstreams if symptom.episode else {}
    return not upstreams or any(name == "-" or name.endswith("/<NOSRV>") for name in upstreams)


def _stale(case: Case, proxy: Proxy) -> Fact | None:
    """It fails on an upstream that its config, which is newer than its workers, no longer has."""
    known = {upstream.url for upstream in proxy.upstreams}
    failing = {e.upstream for e in proxy.errors if e.kind in ("refused", "timed_out", "broken")}
    gone = sorted(url for url in failing if url and url not in known)
    changed, loaded = proxy.config_changed, proxy.loaded
    by_name = any(url.partition("://")[2][:1].isalpha() and "unix:" not in url for url in known)
    if not gone or not known or by_name or not changed or not loaded or changed <= loaded:
        return None
    return case.cite(
        "proxy",
        f"It still sends requests to {gone[0]}, but {proxy.config} has named "
        f"{', '.join(sorted(known)[:3])} since {duration(changed - loaded)} after it was last "
        "loaded.",
        counter="config",
        quoted=True,
    )
