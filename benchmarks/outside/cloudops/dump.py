"""Turns a case into a dump folder, which Firsthand reads in place of a cluster."""

import json
from pathlib import Path

from outside.cloudops.case import Case
from outside.cloudops.clock import Clock
from outside.cloudops.describe.text import Json
from outside.cloudops.events import read_events
from outside.cloudops.logs import read_logs
from outside.cloudops.manifests import fill_in
from outside.cloudops.metrics import read_metrics
from outside.cloudops.objects import empty_lists, read_objects


def write_dump(case: Case, folder: Path) -> list[Json]:
    """Returns the objects that it wrote."""
    clock = Clock(case)
    objects = read_objects(case, clock)
    fill_in(objects, case)
    items = [*objects.values(), *read_events(case, clock, objects)]
    files = {
        "objects.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
        "empty.json": "\n".join(map(json.dumps, empty_lists(case))),
    }
    nodes = {name for kind, name in objects if kind == "Node"}
    if metrics := read_metrics(case, clock.zone, nodes):
        files["metrics.json"] = json.dumps(metrics)
    for (pod, stream), lines in read_logs(case, objects).items():
        files[f"{case.namespace}/{pod}/{stream or 'logs'}.txt"] = "\n".join(lines)
    for call in case.calls("CheckNodeServiceStatus"):
        name = f"nodes/{call.args['node_name']}/{call.args['service_name']}.status"
        files[name] = call.output.partition("Status: ")[2]
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return items
