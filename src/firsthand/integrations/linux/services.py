"""Which service an alert is about, and whether a process belongs to it."""

import posixpath
import re

from firsthand.core.alert import Alert
from firsthand.diagnosis.process import Identity

# It goes into an argument list and a glob, so it may hold nothing that either would act on.
_NAME = re.compile(r"(?![-@:.])(?:[\w@:.-]|\\x[0-9a-fA-F]{2}){1,255}", re.ASCII)
_UNIT = re.compile(r".+\.(?:service|socket|timer|mount|automount|swap|path|target|scope|slice)")
_EXPORTER = re.compile(r"(?i)exporter|cadvisor|kubelet|kube-rbac-proxy|[-_]metrics$")
_INTERPRETER = re.compile(
    r"(?:python|pypy|ruby|perl|php|lua)[\d.]*|node|java|dotnet|(?:ba|da|z)?sh"
)


def subject_labels(alert: Alert) -> dict[str, str]:
    """Its labels, but for those that say which exporter was scraped."""
    of_target = ["service", "app"]
    # cAdvisor's `container` is what it measures, and that may well be an exporter.
    of_target += ["container"] * ("exporter" in alert.labels.get("job", "").lower())
    return {
        key: value
        for key, value in alert.labels.items()
        if value and not (key in of_target and _EXPORTER.search(value))
    }


def service_name(alert: Alert) -> str | None:
    labels = subject_labels(alert)
    # An exporter puts its subject in the first three; `service` is added to all that it reports.
    keys = ["unit", *["name"] * bool(_UNIT.fullmatch(labels.get("name", ""))), "groupname"]
    keys += ["service", "name", "process", "app"]
    name = next((labels[key] for key in keys if key in labels), None)
    if not name and "probe" not in alert.name.lower():  # then the exporter itself is down
        name = alert.label("service", "app")
    return name if name and _NAME.fullmatch(name) else None


def service_port(alert: Alert) -> int | None:
    instance = re.search(r"[^:]:(\d{1,5})(?:/|$)", alert.label("instance") or "")
    # With a service named, the port in `instance` is that of the exporter that reports on it.
    port = alert.label("port") or (instance[1] if instance and not service_name(alert) else "")
    return int(port) if port.isdecimal() and len(port) <= 5 else None


def programs_of(process: Identity) -> list[str]:
    """Its program and the script that it runs. The kernel's name is cut at 15 characters."""
    program, *arguments = process.cmdline.split() or [process.command]
    paths = [program]
    if _INTERPRETER.fullmatch(posixpath.basename(program)) and "-c" not in arguments[:2]:
        paths += [argument for argument in arguments if not argument.startswith("-")][:1]
    return [posixpath.basename(path).rstrip(":") for path in paths]


def names_of(process: Identity) -> set[str]:
    """What a process may be called."""
    names = {process.command, process.unit or "", process.container or "", *programs_of(process)}
    return {form.lower() for name in names if name for form in (name, posixpath.splitext(name)[0])}


def is_called(process: Identity, name: str) -> bool:
    bare = name.lower().removesuffix(".service")
    return not names_of(process).isdisjoint((bare, f"{bare}-server"))
