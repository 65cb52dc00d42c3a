"""What a request to the URL shows: its name, its connection, its certificate and its answer."""

from shlex import quote
from urllib.parse import urlsplit

from firsthand.core.measurement import measurements
from firsthand.core.text import duration
from firsthand.core.times import from_seconds, short
from firsthand.diagnosis.case import Case, Fact, Suspect
from firsthand.diagnosis.report import Subject
from firsthand.integrations.http import EXPIRING, http, place_of
from firsthand.integrations.http.facts import Attempt, Probe
from firsthand.parsers.connections import join
from firsthand.servers.session_faults import brief

_SOON = 30 * 86400
MAY_BE_OUR_TRUST = ("untrusted", "missing chain")


def is_failing(probe: Probe, attempt: Attempt) -> bool:
    status = attempt.status or 0
    return (
        bool(attempt.failure)
        or status >= 500
        or status == 429
        or attempt.seconds >= probe.slow_seconds
    )


def worst_of(probe: Probe) -> Attempt:
    return max(probe.attempts, key=lambda one: (is_failing(probe, one), one.seconds))


def stops_early(attempt: Attempt) -> bool:
    """Whether it failed before anything behind the listener could have had a part."""
    return bool(attempt.failure) and "first byte" not in attempt.phases


def cite(case: Case, probe: Probe) -> Fact:
    worst, count = worst_of(probe), sum(is_failing(probe, one) for one in probe.attempts)
    phases = ", ".join(f"{name} {brief(seconds)}" for name, seconds in worst.phases.items())
    outcome = f"answered {worst.status} in {brief(worst.seconds)}"
    if worst.failure == "timed out":
        outcome = f"timed out at {[*worst.phases][-1]}"
    elif worst.failure:
        outcome = f"failed at {[*worst.phases][-1]} ({worst.failure}): {worst.message}"
    times = f", in {count} of {len(probe.attempts)} tries" * bool(count and probe.attempts[1:])
    return case.cite(
        "http",
        f"GET {probe.url} {outcome}{times} ({phases}).{worst.body and f' It said: {worst.body}'}",
        quoted=bool(worst.body),
        values=[
            *measurements(probe.url, {"status": worst.status}),
            *measurements(probe.url, {name: round(s, 3) for name, s in worst.phases.items()}, "s"),
        ],
    )


def propose(case: Case, probe: Probe, fact: Fact) -> Suspect:
    """For a request that `stops_early`."""
    worst, (host, port) = worst_of(probe), place_of(probe.url)
    failure, certificate, address = worst.failure, worst.certificate, join(host, port)
    if certificate and certificate.ends < worst.at:
        failure = "expired"
    look = f"`openssl s_client -connect {quote(address)} -servername {quote(host)} -showcerts`"
    kind, text = (
        "tls_failed",
        f"The TLS handshake with {address} fails: {worst.message or failure}.",
    )
    step = f"Check its protocols and certificate: {look}."
    if "connect" not in worst.phases:
        kind, text = (
            "name_unresolved",
            f"The name {host} doesn't resolve in DNS: {worst.message or failure}.",
        )
        step = f"Check its record and the resolver: `dig {quote(host)}`."
    elif failure == "refused":
        kind, text = (
            "connection_refused",
            f"{worst.address} refuses connections, so its server is down.",
        )
        step = f"See what should listen there, and start it: `ss -ltnp 'sport = :{port}'`."
    elif "handshake" not in worst.phases:
        kind, text = "unreachable", f"{worst.address} can't be connected to: it {failure}."
        step = f"Check firewalls, routes and its accept queue: `nc -vz {quote(host)} {port}`."
    elif certificate and failure in ("expired", "not yet valid"):
        time = certificate.ends if failure == "expired" else certificate.starts
        when = (
            f"{'expired at' if failure == 'expired' else 'is not valid until'} "
            f"{short(from_seconds(time))}"
        )
        kind, text = "certificate_expired", f"The certificate of {address} {when}."
        if failure == "expired" and time > worst.at:
            text = f"A certificate in the chain of {address} has expired."
        step = f"Renew it, reload the server, and check it: {look}."
    elif certificate and failure == "wrong name":
        kind = "certificate_name"
        text = (
            f"The certificate of {address} is for another name: {', '.join(certificate.names)}, "
            f"not {host}."
        )
        step = f"Serve one that has this name, and check it: {look}."
    elif certificate and failure == "missing chain":
        kind = "certificate_chain"
        text = f"The certificate of {address} is missing its chain: no intermediate or trusted "
        text += f"certificate was found for its issuer, {certificate.issuer}."
        step = f"Serve the full chain, or set ca_file if the CA is private. Check it: {look}."
    elif certificate:
        kind, text = (
            "certificate_untrusted",
            f"The certificate of {address} is not trusted: {worst.message}.",
        )
        step = (
            f"Serve one from a trusted CA, or set ca_file if the CA is private. Check it: {look}."
        )
    suspect = case.propose(
        kind, text, [fact], explains=True, next_step=step, subject=Subject(port=port)
    )
    suspect.capped = failure in MAY_BE_OUR_TRUST
    return suspect


@http.check(EXPIRING)
def expiry(case: Case) -> None:
    if not (probe := case.reduced("http", Probe)):
        return
    worst, host = worst_of(probe), urlsplit(probe.url).netloc
    if not worst.certificate:
        case.gap("http", f"{probe.url} showed no certificate")
        case.context.append(cite(case, probe))
        return
    left, end = worst.certificate.ends - worst.at, short(from_seconds(worst.certificate.ends))
    when = f"expires at {end}, in {duration(left)}" if left > 0 else f"expired at {end}"
    fact = case.cite(
        "http",
        f"The certificate of {host}, from {worst.certificate.issuer}, {when}.",
        quoted=True,
        values=measurements(host, {"certificate's time left": round(left)}, "s"),
    )
    # Alerts warn up to two months ahead, so only a longer time clears one.
    case.symptom(True if left < _SOON else False if left > 2 * _SOON else None, fact)
    if left < _SOON:
        step = "Find out why it wasn't renewed, or not reloaded: `certbot renew --dry-run`."
        kind = "certificate_expiring" if left > 0 else "certificate_expired"
        case.propose(kind, fact.content, [fact], explains=True, next_step=step)
