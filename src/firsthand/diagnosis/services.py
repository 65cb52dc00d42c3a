"""Which service an alert is about, and whether a process belongs to it."""

import posixpath
import re

from firsthand.core.alert import Alert
from firsthand.diagnosis.facts import Identity

# It goes into an argument list and a glob, so it may hold nothing that either would act on.
_NAME = re.compile(r"\w[\w@:.-]{0,127}", re.ASCII)
_INTERPRETER = re.compile(
    r"(?:python|pypy|ruby|perl|php|lua)[\d.]*|node|java|dotnet|(?:ba|da|z)?sh"
)


def service_name(alert: Alert) -> str | None:
    name = alert.label("unit", "service", "name", "groupname", "process", "app")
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
    return name.lower().removesuffix(".service") in names_of(process)
