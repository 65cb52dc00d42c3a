"""An integration of made-up nodes, each of which a test describes in NODES."""

import time

from firsthand import TerminateProcess
from firsthand.extend import (
    CollectorResult,
    DoctorResult,
    Frame,
    Integration,
    Proposal,
    Routing,
    Setting,
    Target,
    Unavailable,
)

NODES, ASKED = {}, []
graph = Integration("graph", kinds={"slow": "node"}, secrets=[r"ticket-\d+"])


def node(name):
    return Target(type="node", id=name)


@graph.route
def route(request):
    name = request.alert.label("graph_node")
    return Routing(target=node(name), kind="slow") if name else None


@graph.query("node", origin="the node")
def read(request):
    ASKED.append(name := request.target.id)
    if name not in NODES:
        raise Unavailable("access is denied")
    time.sleep(NODES[name].get("seconds", 0))
    return CollectorResult([Frame(time.time(), facts=NODES[name])], f"read {name}")


class Page(Setting):
    number: int


@graph.query("node.page", args=Page, origin="the node")
async def page(request):
    ASKED.append(request.args.number)
    return CollectorResult([Frame(time.time(), facts={"page": request.args.number})], "read")


@graph.check()
def slowness(case):
    if not case.frames("node"):
        return
    facts, name = case.frames("node")[0].facts, case.target.id
    for number in facts.get("pages", ()):
        if not case.frames(case.probe("node.page", number=number)):
            return
    slow = case.cite("node", f"{name} is {'slow' if facts.get('slow', True) else 'quick'}.")
    case.symptom(facts.get("slow", True), slow)
    for other in facts.get("waits_on", ()):
        calls = case.cite("node", f"{name} calls {other}.", reliable=facts.get("sure", True))
        because = case.neighbour(node(other), "slow", calls)
        if other.startswith("host:"):
            host = Target.read(other)
            because = case.neighbour(host, "disk_space", calls, labels=facts["labels"])
        summary = f"{name} waits on {other}."
        case.propose("waits", summary, [slow], explains=True, next_step="Wait.", because=because)
    if fault := facts.get("fault"):
        seen = case.cite("node", f"{name} has {fault}.")
        suspect = case.propose("fault", seen.content, [seen], explains=True, next_step="Mend it.")
        second = case.cite("node", f"A record agrees about {name}.", counter="a record")
        case.cross_check(suspect, second, agrees=True)


@graph.fix
def fix(cause):
    if cause.target.type == "node":
        return Proposal.of(TerminateProcess(pid=1, host="nowhere"), f"Mend {cause.target}")
    return None


@graph.doctor
async def doctor(settings):
    return [DoctorResult("graph", "ok", f"{len(NODES)} nodes")]
