"""Network: which of its many faults the alert asks about, and those of links and tables."""

import re
from collections.abc import Callable

from firsthand.core.measurement import measurements
from firsthand.core.text import percent
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.report import Subject
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.checks import flows, sockets
from firsthand.integrations.linux.facts import Sockets
from firsthand.integrations.linux.traffic import Traffic

# What an alert's name asks about, and the checks that can explain it. The first match holds.
_QUESTIONS = {
    "conntrack": ("conntrack",),
    "udp": ("datagrams", "interfaces"),
    "close.?wait": ("close_wait",),
    "time.?wait": ("time_wait",),
    "overflow|listen|backlog|accept|refused": ("listeners",),
    "retrans|loss|err|drop|fail|reset|time.?out|latenc|slow": (),
    "throughput|bandwidth|traffic|saturat|bytes|transmit|receive|egress|ingress": ("throughput",),
    "conn|socket|ports|ephemeral": ("close_wait", "established", "time_wait", "listeners"),
}
_LEVEL = "high|usage|util|unusual"
_UNMEASURED = "bond|(?<!p)ping|icmp"


@linux.check("network")
def check(case: Case) -> None:
    traffic = case.view("network", Traffic)
    before, after = case.reduced("network", Sockets, 0), case.reduced("network", Sockets)
    if not (traffic and before and after):
        return
    name = case.alert.name.lower()
    asked = next((checks for words, checks in _QUESTIONS.items() if re.search(words, name)), None)
    heavy = "throughput" in asked if asked is not None else bool(re.search(_LEVEL, name))
    asked = asked or ()
    # Retransmits come last: each of the others would cause them.
    checks: dict[str, Callable[[], None]] = {
        "listeners": lambda: sockets.listeners(case, traffic, before, after),
        "close_wait": lambda: sockets.close_wait(case, before, after),
        "conntrack": lambda: _conntrack(case, traffic),
        "interfaces": lambda: _interfaces(case, traffic),
        "datagrams": lambda: sockets.datagrams(case, traffic, before, after),
        "established": lambda: sockets.established(case, before, after, "established" in asked),
        "time_wait": lambda: sockets.time_wait(case, after, "time_wait" in asked, len(asked) > 1),
        "throughput": lambda: flows.throughput(case, traffic, heavy),
        "retransmits": lambda: flows.retransmits(case, traffic, after),
    }
    if not asked and case.alert.label("device", "interface"):
        checks = {"interfaces": checks["interfaces"]} | checks
    for check in asked:
        checks.pop(check)()
    symptoms, suspects = len(case.symptoms), len(case.suspects)
    for rest in checks.values():
        rest()
    if asked:
        case.set_aside(symptoms, suspects)
    if re.search(_UNMEASURED, name):
        case.symptom(None, case.context[-1] if case.context else case.facts[0])
        case.gap("network", "bonding and reachability from outside are not measured")


def _conntrack(case: Case, traffic: Traffic) -> None:
    count, limit = traffic.tracked
    if not limit:
        return
    fact = case.cite(
        "network",
        f"The conntrack table holds {count} of {limit} entries ({percent(count / limit)}).",
        values=measurements("the conntrack table", {"entries": count, "limit": limit}),
    )
    if case.judge(count >= 0.8 * limit, fact, "conntrack_full", "a full conntrack table"):
        step = "Raise net.netfilter.nf_conntrack_max, and find the source with `conntrack -L`."
        case.propose("conntrack_full", fact.content, [fact], explains=True, next_step=step)


def _interfaces(case: Case, traffic: Traffic) -> None:
    asked = case.alert.label("device", "interface")
    links = {name: link for name, link in traffic.links.items() if not asked or name == asked}
    if not links:
        case.gap("network", f"there is no interface {asked}")
        return
    name, link = max(
        links.items(), key=lambda entry: (entry[1].errors, entry[1].drops, entry[1].packets)
    )
    text = f"{name} had {link.errors} errors and {link.drops} drops in {link.packets} packets."
    values = measurements(
        name, {"errors": link.errors, "drops": link.drops, "packets": link.packets}
    )
    fact = case.cite("network", text, counter="interface counters", values=values)
    # A few drops are normal: frames of protocols that the host doesn't speak.
    faulty = link.errors >= 3 or link.drops >= max(20, 0.01 * link.packets)
    if case.judge(faulty, fact, "interface_errors", "interface errors"):
        step = f"Check the link, its MTU and the driver's counters (`ethtool -S {name}`)."
        case.propose(
            "interface_errors",
            text,
            [fact],
            explains=True,
            subject=Subject(device=name),
            next_step=step,
        )
