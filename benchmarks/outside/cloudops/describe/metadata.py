"""Names, labels, annotations, owners and selectors."""

import re

from outside.cloudops.describe.text import Field, Json, comma_list, date, pairs, present, timestamp


def metadata(described: Field) -> Json:
    kind, _, owner = described["Controlled By"].value.partition("/")
    return present(
        name=described["Name"].value,
        namespace=described["Namespace"].value,
        labels=pairs(described["Labels"].lines()),
        annotations=_annotations(described["Annotations"]),
        creationTimestamp=timestamp(date(described["CreationTimestamp"].value)),
        finalizers=described["Finalizers"].value.strip("[]").split(),
        ownerReferences=[{"kind": kind, "name": owner, "controller": True}] if owner else None,
    )


def _annotations(field: Field) -> dict[str, str]:
    """A long value is on the lines below its key, and may be cut short."""
    found: dict[str, str] = {}
    key = ""
    for line in field.lines():
        if match := re.fullmatch(r"([\w./-]+):(?: (.*))?", line):
            key = match[1]
            found[key] = match[2] or ""
        elif key:
            found[key] = f"{found[key]}\n{line}".lstrip()
    return found


def selector(text: str) -> Json:
    expressions = r"([\w./-]+) (in|notin) \(([^)]*)\)"
    operators = {"in": "In", "notin": "NotIn"}
    return present(
        matchLabels=pairs(comma_list(re.sub(expressions, "", text))),
        matchExpressions=[
            {"key": key, "operator": operators[operator], "values": comma_list(values)}
            for key, operator, values in re.findall(expressions, text)
        ],
    )


def conditions(described: Field) -> list[Json]:
    return [
        present(
            type=row["Type"],
            status=row["Status"],
            reason=row.get("Reason"),
            message=row.get("Message"),
            lastHeartbeatTime=timestamp(date(row.get("LastHeartbeatTime", ""))),
            lastTransitionTime=timestamp(date(row.get("LastTransitionTime", ""))),
        )
        for row in described["Conditions"].rows()
    ]
