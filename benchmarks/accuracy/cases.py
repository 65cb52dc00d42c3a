"""What is true of a fault, and what is kept of one case."""

from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from firsthand.core.value import Value


class Culprit(Value):
    kinds: list[str]  # any of them is right
    subject: dict[str, list[Any]]  # for each of these fields, the values that are right


class Truth(Value):
    culprits: list[Culprit] = []  # with none, the right answer is "can't tell"
    unsaid: str | None = None  # a pattern that the right answer doesn't hold
    no_fix: bool = False


def caused_by(kinds: str, **subject: Any) -> Truth:
    def values(given: Any) -> list[Any]:
        many = given if isinstance(given, Collection) and not isinstance(given, str) else [given]
        return [str(value) if isinstance(value, Path) else value for value in many]

    fields = {name: values(given) for name, given in subject.items()}
    return Truth(culprits=[Culprit(kinds=kinds.split(), subject=fields)])


CANT_TELL = Truth()


class Run(Value):
    """One diagnosis of one case. Its folder also holds the recording."""

    format: int = 1
    fault: str
    seed: int
    trap: bool
    truth: Truth = CANT_TELL
    skipped: str | None = None  # why this machine can't cause the fault
    config: str = ""
    report: dict[str, Any] = {}
    seconds: float = 0

    @property
    def name(self) -> str:
        return f"{self.fault}-{self.seed}"

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "case.json").write_text(self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Run":
        return cls.model_validate_json((folder / "case.json").read_text())


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
