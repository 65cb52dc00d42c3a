"""Whether a look at the host can answer an alert, which its kind alone doesn't tell."""

import re
from collections.abc import Sequence

from firsthand.core.alert import Alert, Kind
from firsthand.core.text import one_line
from firsthand.diagnosis.report import Caveat
from firsthand.integrations.linux.host_words import stray_words
from firsthand.integrations.linux.services import service_name
from firsthand.parsers.alert_kinds import KindRule, failed_query, guess, stated_kind, words_of

_NODE_JOB = re.compile(r"(?i)^nodes?$|(?<![a-z])node[ _-]?exporter")
_EXPORTER_OF = re.compile(r"\b([a-z]+) ?exporter")
_HOST_METRIC = re.compile(r"(?:^|:)(?:node|container|namedprocess|systemd|netdata)_")
_HOST_FIRST = re.compile(r"(?:host|node|server|machine|box|linux|system) ")
_STOPPED = re.compile(
    r"(?:(?:service|process|unit|daemon|instance|is|has|not|running|down|dead|stopped|failed"
    r"|inactive|crash\w*|loop\w*|宕机) ?)+"
)


def caveat_for(
    alert: Alert, kind: Kind, rules: Sequence[KindRule] = (), by_model: bool = False
) -> Caveat | None:
    """None if the alert measures what the checks of `kind` measure, as far as it says."""
    if failure := failed_query(alert):
        return _query_failed(alert, failure)
    if kind == "other" or stated_kind(alert, rules):
        return None
    if by_model:
        return _guessed_by_model(alert, kind)
    guessed = guess(alert)
    # A kind that its words don't give is that of a recording, made under the user's rule.
    if not guessed or guessed[0] != kind or _from_node_exporter(alert):
        return None
    stray = _stray(alert, kind, guessed[1])
    if not stray:
        return None
    if kind == "service_down" and (name := _stopped_service(alert)):
        return Caveat(
            reason=f"{name} is not shown to be down, but the alert may mean that it doesn't "
            "answer, which was not tried.",
            needs=f"Try {name} as its clients do, and check what the alert measures it with.",
            allows="cause",
        )
    return Caveat(
        reason=f'The alert may be about another system than the host: it says "{stray}". Its kind, '
        f"{kind}, is only a guess from a word, so what was seen on the host is context.",
        needs=_look_there(kind),
    )


def _look_there(kind: Kind) -> str:
    return (
        "Look at the system that the alert measures. If that is the host after all, give it a "
        f'[[kinds]] rule or the label kind="{kind}".'
    )


def _query_failed(alert: Alert, failure: str) -> Caveat:
    rule = one_line(alert.label("rulename") or alert.name, 100)
    source = f"the data source {alert.label('datasource_uid') or 'of that rule'}"
    if failure == "NoData":
        what = f'Grafana\'s query for the rule "{rule}" gave no data.'
        needs = f"Check that the rule's series still reach {source}, and that its query is right."
    else:
        error = one_line(alert.annotations.get("Error", ""), 200).rstrip(".")
        what = f'Grafana could not run the query of the rule "{rule}"{error and f" ({error})"}.'
        needs = f"Check {source} and the rule's query in Grafana."
    reason = f"{what} So the rule is not being checked, and its condition may or may not hold."
    return Caveat(reason=reason, needs=one_line(needs), allows="nothing")


def _guessed_by_model(alert: Alert, kind: Kind) -> Caveat:
    of_host = _from_node_exporter(alert) or _HOST_FIRST.match(words_of(alert.name))
    result = "what was seen on the host is context"
    if of_host:
        result = "finding no cause of that kind doesn't clear the alert"
    return Caveat(
        reason=f"The alert's kind, {kind}, is only the model's guess, so {result}.",
        needs=_look_there(kind),
        allows="cause" if of_host else "context",
    )


def _from_node_exporter(alert: Alert) -> bool:
    job, metric = alert.labels.get("job", ""), alert.labels.get("__name__")
    return bool(_HOST_METRIC.search(metric) if metric else _NODE_JOB.search(job))


def _stray(alert: Alert, kind: Kind, witness: str) -> str:
    """What points away from the host, in the name, the text that gave the kind, or the labels."""
    text = _without_host(f"{alert.name} {witness} {alert.labels.get('__name__', '')}", alert)
    words = stray_words(text, kind)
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
