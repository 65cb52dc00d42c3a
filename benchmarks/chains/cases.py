"""What is true of a fault, and what is kept of one run."""

from pathlib import Path
from typing import Any, Literal

from firsthand.core.value import Value

Symptom = Literal["errors", "slow", "none"]


class Place(Value):
    """A target. An id is matched by a pattern, since an endpoint's can be spelt in many ways."""

    type: str
    id: str = ""


class Culprit(Value):
    places: list[Place]  # any is right: a password that differs is the fault of either side
    patterns: list[str]  # all must be found in the cause's kind, summary and subject


class Truth(Value):
    culprits: list[Culprit] = []  # with none, the right answer is no cause
    path: list[Place] = []  # what else may be on a chain


class Run(Value):
    """One diagnosis of one fault. Its folder also holds the recording, the alert and the config."""

    fault: str
    trap: bool
    truth: Truth = Truth()
    traffic: str = ""  # what the load generator saw
    invalid: str | None = None  # why it can't be scored: the fault or its symptom didn't happen
    report: dict[str, Any] = {}
    error: str | None = None  # why there is no report
    seconds: float = 0

    def save(self, folder: Path) -> None:
        (folder / "case.json").write_text(self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Run":
        return cls.model_validate_json((folder / "case.json").read_text())
