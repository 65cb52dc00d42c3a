"""Which alerts are about a host: by what the expression measures, or else by their words."""

import re

from firsthand.core.alert import OTHER, Alert
from firsthand.core.text import one_line, words_of
from firsthand.diagnosis import fleet
from firsthand.diagnosis.report import Caveat, Routing
from firsthand.diagnosis.request import RouteRequest
from firsthand.diagnosis.targets import HOST, Target
from firsthand.diagnosis.unclaimed import how_to_state
from firsthand.integrations.linux import linux, metrics
from firsthand.integrations.linux.alert_words import guess
from firsthand.integrations.linux.host_words import stray_words
from firsthand.integrations.linux.services import service_name

_NODE_JOB = re.compile(r"(?i)^nodes?$|(?<![a-z])node[ _-]?exporter")
_EXPORTER_OF = re.compile(r"\b([a-z]+) ?exporter")
_HOST_FIRST = re.compile(r"(?:host|node|server|machine|box|linux|system) ")
_STOPPED = re.compile(
    r"(?:(?:service|process|unit|daemon|instance|is|has|not|running|down|dead|stopped|failed"
    r"|inactive|crash\w*|loop\w*|服务|进程|实例|宕机|已|停止|运行|不可用|崩溃|退出|挂[了掉]) ?)+"
)
_TOO_IDLE = re.compile(r"\blow (?:cpu|memory) (?:usage|utili[sz]ation)|[使利]用率[过偏太]低")
_OF_A_POD = re.compile(r"(?:\b|_)(?:kube|namespace)")
# Any program has these. A host can show their cause, but not that they are well.
_OF_ANY_PROGRAM = {
    "service_down": re.compile(r"(?:\w+_)?up|probe_success"),
    "fd": re.compile(r"process_(?:open|max)_fds"),
}


@linux.route
def route(request: RouteRequest) -> Routing | None:
    alert, given = request.alert, request.target
    host = given.id if given and given.type == HOST else None
    host = host or fleet.route(alert, request.settings.fleet).host
    claim = Routing(target=Target(type=HOST, id=host), host=host, sure=False)
    kind, witness = guess(alert) or (None, "")
    if request.metrics and _measures_a_host(request):
        return _by_metrics(claim, request, kind if witness == alert.name else None)
    if given or request.kind in linux.kinds:
        return claim.model_copy(update={"kind": kind})
    if request.metrics and not _is_of_any_program(request.metrics, kind):
        return None
    return _by_words(claim, request, kind, witness)


def _measures_a_host(request: RouteRequest) -> bool:
    """The kubelet serves cAdvisor's metrics too, and an alert on those is about a pod."""
    if any("container_" in metric for metric in request.metrics):
        alert = request.alert
        said = f"{alert.expression} {alert.label('job')} {alert.label('__name__')}"
        if _OF_A_POD.search(said) or (alert.label("namespace") and alert.label("pod")):
            return False
    return all(map(metrics.is_of_a_host, request.metrics))


def _is_of_any_program(names: tuple[str, ...], kind: str | None) -> bool:
    pattern = _OF_ANY_PROGRAM.get(kind or "")
    return bool(pattern and all(map(pattern.fullmatch, names)))


def _by_metrics(claim: Routing, request: RouteRequest, named: str | None) -> Routing:
    """The first metric is what it measures; the others are mostly what that is divided by."""
    shown = next(filter(None, map(metrics.kinds_of, request.metrics)), [OTHER])
    kind = named if named in (*shown, OTHER) else shown[0]
    if not named and kind == "cpu" and re.search(r'mode="iowait"', request.alert.expression or ""):
        kind = "disk_io"
    caveat = _too_idle(request.alert)
    return claim.model_copy(update={"kind": kind, "sure": kind != OTHER, "caveat": caveat})


def _by_words(claim: Routing, request: RouteRequest, kind: str | None, witness: str) -> Routing:
    alert = request.alert
    from_node = not request.metrics and bool(_NODE_JOB.search(alert.labels.get("job", "")))
    if kind in (None, OTHER):
        is_of_a_host = from_node or _HOST_FIRST.match(words_of(alert.name))
        return (claim if is_of_a_host else Routing()).model_copy(update={"kind": kind})
    assert kind
    stray = "" if from_node else _stray(alert, kind, witness)
    caveat = _too_idle(alert)
    if stray and kind == "service_down" and (name := _stopped_service(alert)):
        caveat = _may_not_answer(name)
    elif stray:
        reason = (
            f'No installed integration claims this alert. It says "{stray}", so it may be about '
            "another system than the host, and what was seen there is context."
        )
        return Routing(kind=OTHER, caveat=Caveat(reason=reason, needs=how_to_state(kind)))
    elif kind == "service_down" and (request.metrics or "probe" in words_of(alert.name)):
        caveat = _may_not_answer(service_name(alert) or "The service")
    elif request.metrics:
        reason = "No process was seen near its limit, but the alert's own may not have been seen."
        caveat = Caveat(reason=reason, needs="Check whether the alert still fires.", allows="cause")
    return claim.model_copy(update={"kind": kind, "caveat": caveat})


def _too_idle(alert: Alert) -> Caveat | None:
    is_below = alert.annotations.get("comparison", "").startswith("LessThan")
    measures_use = re.search(r"utilization|used|usage_active", alert.label("__name__") or "")
    if not (_TOO_IDLE.search(words_of(alert.name)) or (is_below and measures_use)):
        return None
    return Caveat(
        reason="The alert is about too little use, and the checks look for too much. So what was "
        "seen on the host is context.",
        needs="Check whether it has the work that it should have, or is larger than it need be.",
    )


def _may_not_answer(name: str) -> Caveat:
    return Caveat(
        reason=f"{name} is not shown to be down, but the alert may mean that it doesn't answer, "
        "which was not tried.",
        needs="Try it as its clients do, and check what the alert measures it with.",
        allows="cause",
    )


def _stray(alert: Alert, kind: str, witness: str) -> str:
    """What points away from the host, in the name, the text that gave the kind, or the job."""
    words = stray_words(_without_host(f"{alert.name} {witness}", alert), kind)
    # Any exporter can be down, but only a host's own measure the host.
    if kind != "service_down":
        measured = _EXPORTER_OF.findall(words_of(alert.labels.get("job", "")))
        words += stray_words(" ".join(measured), kind)
    return one_line(" ".join(list(dict.fromkeys(words))[:4]), 80)


def _without_host(text: str, alert: Alert) -> str:
    """A host may be called `redis`, so a bare word is the host only in "on redis"."""
    host = alert.host or ""
    for name in filter(None, (host, host.partition(".")[0])):
        before = r"\bon " if name.isalpha() else r"(?<![^\W_])"
        text = re.sub(rf"(?i){before}{re.escape(name)}(?![^\W_])", " ", text)
    return text


def _stopped_service(alert: Alert) -> str | None:
    """The service in the labels, if the name says only that it is down, as NginxDown does."""
    name = service_name(alert) or ""
    own = stray_words(name, "service_down")
    if not own or "".join(own) != "".join(stray_words(alert.name, "service_down")):
        return None
    told = {*words_of(name).split(), *stray_words(alert.name, "service_down")}
    rest = " ".join(word for word in words_of(alert.name).split() if word not in told)
    return name if _STOPPED.fullmatch(rest) else None
