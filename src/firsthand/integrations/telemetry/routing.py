"""Which service an alert about requests is about."""

import re

from firsthand.core.text import words_of
from firsthand.diagnosis.report import Caveat, Routing
from firsthand.diagnosis.request import RouteRequest
from firsthand.diagnosis.targets import Target
from firsthand.integrations.telemetry import DEGRADED, SERVICE, configured, telemetry

# A mesh's or a graph's own label comes first, since `service` and `job` may be an exporter's.
_LABELS = (
    *("destination_canonical_service", "destination_workload", "destination_service_name"),
    *("server", "service_name", "exported_service", "service", "app", "deployment"),
    *("exported_job", "job"),
)
_OF_REQUESTS = re.compile(
    r"(?:^|[ :])(?:traces|calls|duration|istio|envoy|linkerd|route|response|requests?|https?|g?rpc"
    r"|sl[oi]|\w*_(?:https?|g?rpc)_(?:server|requests?))[_:]"
)
_SAYS_SO = re.compile(
    r"\b(?:5 ?xx|errors?|latency|slow\w*|time ?outs?|slo|burn|availability|apdex|p ?9\d)\b"
    r"|错误|延迟"
)
# Any other word may name another system, as in RedisErrors or DiskLatencyHigh.
_PLAIN = re.compile(
    r"high|low|elevated|increased?|too|many|very|is|of|on|above|below|rate|ratio|budget|fast|alert"
    r"|warning|critical|breach\w*|spike|service|app|api|https?|g?rpc|requests?|responses?|time"
    r"|percentile|p|xx|m|s|h|\d+|[^a-z]+"
)


@telemetry.route
def route(request: RouteRequest) -> Routing | None:
    given, words = request.target, words_of(request.alert.name)
    if not configured(request.settings) or (given and given.type != SERVICE):
        return None
    if given:  # not sure, so that a service with a URL is asked first
        return Routing(target=given, kind=DEGRADED, sure=False)
    is_measured = bool(_OF_REQUESTS.search(" ".join(request.metrics)))
    name = request.alert.label(*_LABELS)
    rest = set(_SAYS_SO.sub("", words).split()) - set(words_of(name or "").split())
    is_said = not request.metrics and _SAYS_SO.search(words) and all(map(_PLAIN.fullmatch, rest))
    if not name or not (is_measured or is_said or request.kind == DEGRADED):
        return None
    # OpenTelemetry writes a `job` as NAMESPACE/SERVICE.
    target = Target(type=SERVICE, id=name.rpartition("/")[2][:200] or name[:200])
    caveat = Caveat(
        reason=f"No clear rise in the latency or errors of {target.id} was seen. That doesn't "
        "clear the alert: it may have begun before the period, or telemetry may be missing.",
        needs="Look at the alert's own graph. To reach further back, raise lookback_minutes.",
        allows="cause",
    )
    return Routing(target=target, kind=DEGRADED, sure=is_measured, caveat=caveat)
