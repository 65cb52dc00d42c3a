"""Runs a command from config, and believes only its check."""

import shlex
import time

from firsthand.actions.interface import Check, Facts, Observation, Operation
from firsthand.actions.ops import OnHost
from firsthand.actions.request import digest
from firsthand.actions.runbooks import fill
from firsthand.config.settings import Settings
from firsthand.core.redact import join_arguments, redact
from firsthand.hosts.action import HostAction, Note, cut_short
from firsthand.hosts.journal import Entry
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.fixes import programs


class RunbookAction(HostAction[OnHost]):
    def __init__(self, settings: Settings, name: str) -> None:
        super().__init__(settings)
        self._book = settings.runbooks[name]
        self.params = self._book.params(name)
        shared, own = settings.ops.runbook_environment, self._book.environment
        self._variables = own if shared is None else shared + (own or ())

    def _argv(self, template: tuple[str, ...], params: OnHost) -> list[str]:
        return [fill(argument, params) for argument in template]

    def seconds(self, params: OnHost) -> float:
        return self._book.timeout_seconds + 2 * self._book.check_seconds

    def describe(self, params: OnHost) -> str:
        given = [f"{name}={shlex.quote(str(value))}" for name, value in params if name != "host"]
        call = join_arguments([self.params.action, *given])
        return redact(f"Run the runbook {call} on {params.host or 'this host'}")

    def resource(self, params: OnHost) -> str:
        return f"runbook:{fill(self._book.resource or self.params.action, params)}"

    def observe(self, op: Operation[OnHost]) -> Observation:
        command, check = (self._argv(t, op.params) for t in (self._book.command, self._book.check))
        absent = next((argv[0] for argv in (command, check) if not programs.locate(argv[0])), None)
        facts = {"summary": f"It runs `{redact(join_arguments(command))}`.", "absent": absent}
        return Observation(facts=facts, identity=digest(command, check))

    def objection(self, op: Operation[OnHost]) -> str | None:
        if absent := op.seen.facts["absent"]:
            return f"{absent} is not installed, or not executable."
        values = [str(value) for name, value in op.params if name != "host"]
        return self.protects("What it names", *values)

    def _run(
        self, template: tuple[str, ...], params: OnHost, seconds: float
    ) -> programs.ProgramResult:
        return programs.run(self._argv(template, params), seconds, self._variables)

    def _passes(self, params: OnHost) -> programs.ProgramResult:
        return self._run(self._book.check, params, self._book.check_seconds)

    def act(self, op: Operation[OnHost], note: Note) -> Facts:
        facts: Facts = {"passed_before": self._passes(op.params).status == 0}
        note(facts)
        result = self._run(self._book.command, op.params, self._book.timeout_seconds)
        return facts | {"status": result.status, "ending": result.ending}

    def check(self, op: Operation[OnHost], entry: Entry) -> Check:
        facts, end = entry.facts, time.monotonic() + self._book.check_seconds
        if not facts:  # the command starts only after the first note
            return Check.failed("The worker was cut short before it ran the command.", "none")
        while (result := self._passes(op.params)).status != 0 and time.monotonic() + 1 < end:
            time.sleep(1)
        facts = facts | {"check": result.ending}
        # A check that passed all along shows nothing about a command that did not end well.
        if result.status == 0 and (facts.get("status") == 0 or not facts["passed_before"]):
            return Check.passed(f"The check of {self.params.action} passes.", **facts)
        if entry.state != "done":
            how = "passed before it too" if result.status == 0 else result.ending
            return cut_short(f"the check {how}")
        reason = f"The command {facts['ending']}, and its check {result.ending}."
        if result.status is None:
            return Check.unknown(reason, **facts)
        return Check.failed(reason, "applied", **facts)


@linux.action
def runbooks(settings: Settings) -> list[RunbookAction]:
    return [RunbookAction(settings, name) for name in settings.runbooks]
