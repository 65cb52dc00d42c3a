"""A database's failure to answer, which is a finding and not an error."""

import re
import time
from collections.abc import Mapping
from typing import Any

from firsthand.core.text import one_line
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.servers.facts import NoAnswer
from firsthand.servers.settings import ServerSettings

_ANY_SERVER = {
    "unresolved": r"resolve|translate host|name or service|name resolution|nodename nor|no address",
    "refused": r"connection refused|no such file",
    "silent": r"time.?out|timed out|no route|unreachable|closed|reset|lost connection",
}


class Unanswered(Exception):
    """`kinds` has a pattern for each kind of `NoAnswer` that this server words in its own way."""

    def __init__(self, error: BaseException, kinds: Mapping[str, str]) -> None:
        text = one_line(" ".join(str(error).split()) or type(error).__name__, 250).rstrip(".")
        fitting = (
            k for k, words in {**kinds, **_ANY_SERVER}.items() if re.search(words, text, re.I)
        )
        self.answer = NoAnswer.model_validate({"kind": next(fitting, "other"), "message": text})
        super().__init__(text)

    def result(self, request: Request, server: ServerSettings) -> CollectorResult:
        facts = {"no_answer": self.answer.model_dump(), "place": server.place(), **told(request)}
        return CollectorResult([Frame(time.time(), facts=facts)], "tried to connect")


def told(request: Request) -> dict[str, Any]:
    """What the caller logged of it, so that evidence which quotes that has it in its capture."""
    return {"told its client": list(request.caller.errors)} if request.caller else {}
