"""One target's real collectors and checks, without the workflow around them."""

import asyncio
import inspect
import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from firsthand import Alert, Settings
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.planning import PlanInput, make_plan
from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.request import Request
from firsthand.diagnosis.targets import Target
from firsthand.hosts.host import Host


def table(name, **keys):
    return "\n".join([f"[{name}]", *(f"{key} = {json.dumps(v)}" for key, v in keys.items()), ""])


def configure(text):
    Path("firsthand.toml").write_text(text)


def examine(config, name, target=None, **labels):
    """The findings for an alert of that name, and all that its history would hold, as text."""
    alert = Alert(name=name, labels=labels)
    return examine_alert(Settings(**tomllib.loads(config)), alert, target and Target.read(target))


def examine_alert(settings, alert, target=None):
    wanted = PlanInput(key="test", alert=alert, at=datetime.now(UTC), target=target)
    plan = make_plan(wanted, settings)
    request = Request(plan.alert, plan.window, Focus(), settings, plan.target, plan.kind)

    def collect(name):
        spec = installed().collectors[name]
        seen = spec.function(*[Host()] * spec.on_host, request)
        return Capture.of(name, asyncio.run(seen) if inspect.iscoroutine(seen) else seen)

    with ThreadPoolExecutor() as pool:
        captures = dict(zip(plan.base, pool.map(collect, plan.base), strict=True))
    case = Case(
        plan.alert, plan.kind, plan.window, settings.thresholds, captures, target=plan.target
    )
    found = assess(case, caveat=plan.caveat).findings
    assert "analysis" not in [gap.source for gap in found.missing], found.missing
    raw = [text for capture in captures.values() for _, _, text in capture.parts()]
    return found, "\n".join([found.model_dump_json(), *raw])


def cause(config, name, **labels):
    found, _ = examine(config, name, **labels)
    assert found.cause, found
    return found.cause


def doctor(cli, config):
    configure(config)
    return {row["name"]: row for row in cli.json("doctor", "--host", "localhost")["checks"]}


def approve(cli, waiting):
    assert waiting["status"] == "NEEDS_APPROVAL", waiting["reason"]
    return cli.json("approve", waiting["run"], "--by", "ana")
