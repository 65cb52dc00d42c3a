"""What is said of an alert that no integration claims, or whose kind is only a guess."""

import re

from firsthand.core.alert import OTHER, Alert
from firsthand.core.text import one_line, words_of
from firsthand.diagnosis.report import Caveat, Routing
from firsthand.diagnosis.request import RouteRequest
from firsthand.parsers.alerts import host_of

# The usual names of integrations, where a system's metrics or alerts begin with another word.
_USUAL_NAMES = {
    "kubernetes": r"kube\w*|k ?8 ?s|apiserver|container|pod",
    "postgres": r"pg|postgre\w*",
    "mysql": r"my ?sql\w*|maria ?db",
    "redis": r"redis",
    "http": r"probe|blackbox|nginx|haproxy|http",
}
_NAMES_NO_SYSTEM = re.compile(r"up|process|go|scrape|\{\}")
_EXPORTER_OF = re.compile(r"\b([a-z]+) ?exporter")


def routing(request: RouteRequest, refusals: list[Routing]) -> Routing:
    """Only an alert that may yet be about its host gets context from there."""
    alert, metrics = request.alert, request.metrics
    system = _system(alert, metrics)
    if not system:
        found = refusals[0] if refusals else Routing()
        return found.model_copy(update={"host": alert.host})
    measured = f"measures {', '.join(metrics[:3])}" if metrics else f"is about {system}"
    caveat = Caveat(
        reason=one_line(
            f"No installed integration claims this alert, which {measured}. So no cause was "
            "looked for, and nothing on a host was checked in its place."
        ),
        needs=f"An integration for {system} would diagnose it. If it is about a host after all, "
        "give it a [[kinds]] rule.",
    )
    # Kubernetes' exporters report on objects that run anywhere.
    exporters = system == "kubernetes" and alert.host == host_of(alert.label("instance"))
    return Routing(kind=OTHER, host=None if exporters else alert.host, caveat=caveat, system=system)


def _system(alert: Alert, metrics: tuple[str, ...]) -> str | None:
    # A recording rule is named level:metric:operation.
    names = [name.split(":")[-2] if name.count(":") > 1 else name for name in metrics]
    prefixes = [one_line(re.split("[_:]", name.lstrip("_:"))[0], 40) for name in names]
    prefixes = [word for word in prefixes if not _NAMES_NO_SYSTEM.fullmatch(word)]
    job = words_of(alert.labels.get("job", ""))
    for text in (*prefixes, words_of(alert.name), job):
        for name, pattern in _USUAL_NAMES.items():
            # Without a metric, these two words are as likely to mean something on a host.
            if re.match(rf"(?:{pattern})\b", text) and (
                metrics or not text.startswith(("container", "http"))
            ):
                return name
    if not metrics:
        return None
    others = (*prefixes, *_EXPORTER_OF.findall(job), *words_of(alert.name).split(), "its system")
    return one_line(next(filter(None, others)), 40)


def failed_query(alert: Alert) -> Caveat | None:
    """For Grafana's "Error" and "NoData", and CloudWatch's like, where a rule couldn't be checked.

    Such an alert has the rule's labels and annotations. It has the rule's name too, where the rule
    is set to fire in that case.
    """
    failure = alert.annotations.get("grafana_state_reason") if alert.status == "firing" else None
    if alert.name in ("DatasourceError", "DatasourceNoData"):
        failure = alert.name.removeprefix("Datasource")
    rule = one_line(alert.label("rulename") or alert.name, 100)
    source = f"the data source {alert.label('datasource_uid') or 'of that rule'}"
    if alert.annotations.get("cloudwatch_state") == "INSUFFICIENT_DATA":
        what = f'CloudWatch has too little data for the alarm "{rule}".'
        needs = "Check that the alarm's metric is still published, with the same dimensions."
    elif failure == "NoData":
        what = f'Grafana\'s query for the rule "{rule}" gave no data.'
        needs = f"Check that the rule's series still reach {source}, and that its query is right."
    elif failure == "Error":
        error = one_line(alert.annotations.get("Error", ""), 200).rstrip(".")
        what = f'Grafana could not run the query of the rule "{rule}"{error and f" ({error})"}.'
        needs = f"Check {source} and the rule's query in Grafana."
    else:
        return None
    reason = f"{what} So the rule is not being checked, and its condition may or may not hold."
    return Caveat(reason=reason, needs=one_line(needs), allows="nothing")


def guessed_by_model(kind: str, about_a_host: bool) -> Caveat:
    result = "what was seen on the host is context"
    if about_a_host:
        result = "finding no cause of that kind doesn't clear the alert"
    return Caveat(
        reason=f"The alert's kind, {kind}, is only the model's guess, so {result}.",
        needs=how_to_state(kind),
        allows="cause" if about_a_host else "context",
    )


def how_to_state(kind: str) -> str:
    return (
        "Look at the system that the alert measures. If that is the host after all, give it a "
        f'[[kinds]] rule or the label kind="{kind}".'
    )
