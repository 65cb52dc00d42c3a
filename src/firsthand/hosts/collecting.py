"""The collectors that a worker has, and how one is given its request."""

import re
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from firsthand.core.alert import OTHER, Alert
from firsthand.core.errors import InputError, describe
from firsthand.core.value import Keyed
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.integration import Collector, CollectorSpec
from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.request import Request
from firsthand.diagnosis.settings import COLLECTOR_NAME
from firsthand.diagnosis.targets import Caller, Probe, Target
from firsthand.hosts.commands import command_collector

if TYPE_CHECKING:
    from firsthand.config.settings import Settings


class CollectInput(Keyed):
    """Histories hold it, and it travels over SSH, so new fields need defaults."""

    collector: str
    alert: Alert
    window: Window
    focus: Focus = Focus()
    recording: str | None = None
    kind: str = OTHER
    over_ssh: bool = False
    share_since: float | None = None  # another alert's capture will do, if it began after this
    target: Target | None = None
    args: dict[str, Any] = {}
    neighbour: str = ""  # its key, by which a recording names its captures
    caller: Caller | None = None
    again: bool = False

    @property
    def name(self) -> str:
        return Probe(collector=self.collector, args=self.args).name


def collectors_for(
    settings: "Settings", given: Mapping[str, Collector] | None = None
) -> dict[str, CollectorSpec]:
    """The integrations', the config's commands, and the plugin's `collectors`."""
    known = dict(installed().collectors)
    configured = [command_collector(*pair) for pair in settings.collectors.items()]
    for spec in [*configured, *(CollectorSpec(*pair) for pair in (given or {}).items())]:
        if spec.name in known or spec.name == "recording":
            raise InputError(
                f"There is a collector named {spec.name!r} already. Give yours another name."
            )
        if not re.fullmatch(COLLECTOR_NAME, spec.name):
            raise InputError(
                f"A collector's name is lower-case letters, digits, _ and -, unlike {spec.name!r}."
            )
        known[spec.name] = spec
    for kind, template in settings.templates.items():
        if unknown := [name for name in template.base + template.extended if name not in known]:
            raise InputError(
                f"templates.{kind} names the collector {unknown[0]!r}, which doesn't exist. Define "
                f"it under [collectors], or choose from: {', '.join(known)}."
            )
    return known


def request_for(spec: CollectorSpec, wanted: CollectInput, settings: "Settings") -> Request:
    if wanted.args and not spec.args:
        raise InputError("it takes no arguments")
    try:
        args = spec.args and spec.args.model_validate(wanted.args)
    except ValidationError as error:
        raise InputError(f"its arguments are wrong ({describe(error)})") from None
    return Request(
        wanted.alert,
        wanted.window,
        wanted.focus,
        settings,
        wanted.target,
        wanted.kind,
        args,
        wanted.caller,
        wanted.again,
    )


def sharing_key(spec: CollectorSpec, wanted: CollectInput, request: Request) -> Hashable:
    """Requests that are equal in this can share a capture."""
    if spec.shared_by:
        return wanted.name, spec.shared_by(request)
    whole = request.alert.model_dump_json(), request.window, request.focus, request.caller
    return wanted.name, request.target, request.kind, whole
