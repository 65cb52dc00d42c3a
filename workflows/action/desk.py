"""Takes in people's signals. Each is put on record, whether it counts or not."""

from contextlib import suppress
from datetime import datetime
from typing import Literal

from pydantic import ValidationError
from temporalio import workflow

from firsthand.actions.approvals import (
    Attempt,
    Decision,
    Objected,
    Policy,
    authorise,
    read_decision,
    read_signal,
)
from firsthand.actions.request import ActionRequest, Extension
from firsthand.core.errors import describe
from firsthand.core.text import one_line
from firsthand.core.times import short

DECISIONS = ("approve", "reject", "resolve")
SIGNALS = (*DECISIONS, "recheck", "extend_budget")
_MAX_REFUSED = 100  # on record; a flood must not overflow the report


class Desk:
    def __init__(self, request: ActionRequest) -> None:
        self._request = request
        self._approved: Decision | None = None
        self.policy = Policy()
        self.run_id = ""
        self.asking: Literal["approval", "resolution"] | None = None
        self.expires_at: datetime | None = None
        self.too_late = False  # it has been sent, or has ended
        self.ended = False
        self.pending = False  # the target shows the action as under way
        self.attempts: list[Attempt] = []
        self.received = 0
        self.approval: Attempt | None = None
        self.rejection: Attempt | None = None
        self.attestation: Attempt | None = None
        self.extensions: list[Extension] = []
        self.woken = False
        self.cancelled = False

    def receive(self, signal: str, arguments: list[bytes]) -> None:
        if signal == "recheck":
            self.woken = True
            return
        fields: dict[str, object] = {}
        try:
            if signal not in SIGNALS:
                raise Objected("malformed", f"The signals are {', '.join(SIGNALS)}.")
            fields = read_signal(arguments) if arguments or signal in DECISIONS else {}
            attempt = self._decide(signal, fields) if signal in DECISIONS else self._extend(fields)
        except Objected as error:
            attempt = Attempt(
                at=workflow.now(),
                signal=one_line(signal, 40),
                by=one_line(str(fields["by"]), 200) if "by" in fields else None,
                id=one_line(str(fields.get("id", "")), 64),
                refused=error.objection,
                why=one_line(str(error)),
            )
        self.received += 1
        refused = [known for known in self.attempts if known.refused]
        if attempt.refused and len(refused) >= _MAX_REFUSED:
            self.attempts.remove(refused[_MAX_REFUSED // 2])
        self.attempts.append(attempt)

    def is_approved(self) -> bool:
        """An approval lapses with age, and when the policy no longer lets its author give one."""
        if self.approval and self._approved:
            age = (workflow.now() - self.approval.at).total_seconds()
            with suppress(Objected):
                requester = self._request.requester
                authorise("approve", self._approved, self.policy, requester, self.run_id)
                if age < self.policy.expiry_minutes * 60:
                    return True
        self.approval = self._approved = None
        return False

    def _decide(self, signal: str, fields: dict[str, object]) -> Attempt:
        decision = read_decision(signal, fields)
        if decision.request.strip() != self._request.id:
            raise Objected("wrong request", f"This run's request is {self._request.id}.")
        if signal == "resolve":
            self._check_resolution(decision)
        else:
            self._check_approval(signal)
        authorise(signal, decision, self.policy, self._request.requester, self.run_id)
        attempt = Attempt(
            at=workflow.now(),
            signal=signal,
            signed=self.policy.signed_only,
            **decision.model_dump(include={"by", "note", "id", "effect"}),
        )
        if signal == "approve":
            self.approval, self._approved = attempt, decision
        elif signal == "reject":
            self.rejection = attempt
        else:
            self.attestation = attempt
        self.asking = self.expires_at = None
        return attempt

    def _check_approval(self, signal: str) -> None:
        if given := self.rejection or self.approval:
            why = f"{given.by} has sent `{given.signal}` already."
            raise Objected("duplicate" if given.signal == signal else "late", why)
        if self.expires_at and workflow.now() >= self.expires_at:
            raise Objected("late", f"The request expired at {short(self.expires_at)}.")
        if self.too_late or self.cancelled:
            raise Objected("late", "The run is past asking for approval.")
        if self.asking != "approval":
            raise Objected("early", "The run is not asking for approval.")

    def _check_resolution(self, decision: Decision) -> None:
        if self.attestation:
            raise Objected("duplicate", f"{self.attestation.by} has resolved it already.")
        if self.asking != "resolution":
            raise Objected("late" if self.ended else "early", "No effect is in doubt.")
        if self.pending and decision.effect == "none":
            raise Objected("contradicted", "The target shows it as pending. Stop it there.")

    def _extend(self, fields: dict[str, object]) -> Attempt:
        try:
            extension = Extension.model_validate(fields)
        except ValidationError as error:
            raise Objected("malformed", f"{describe(error)[:300]}.") from None
        if self.ended:
            raise Objected("late", "The run has ended.")
        if extension.id and any(known.id == extension.id for known in self.attempts):
            raise Objected("duplicate", "This extension has been counted.")
        self.extensions.append(extension)
        return Attempt(at=workflow.now(), signal="extend_budget", by=extension.by, id=extension.id)
