"""The record that outlives Temporal's retention."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from firsthand.actions.report import ActionReport
from firsthand.activities import durable
from firsthand.config import Settings, home
from firsthand.core.errors import InputError
from firsthand.core.times import iso

Record = dict[str, Any]

FORMAT = 1


class AuditSink(ABC):
    @abstractmethod
    def append(self, record: Record) -> None:
        """Returns once the record is durable. A retry may bring the same `id` again."""

    def check(self) -> None:
        """Raises if a record could not be kept now, so that nothing is done off the record."""
        return


class AuditFile(AuditSink):
    """JSON Lines. Each record is one append, so that writers need no lock."""

    def __init__(self, settings: Settings) -> None:
        self.path = Path(settings.actions.audit or home() / "audit.jsonl")

    def _open(self) -> int:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)

    def check(self) -> None:
        os.close(self._open())

    def append(self, record: Record) -> None:
        line = json.dumps(record, ensure_ascii=False).encode() + b"\n"
        with open(self._open(), "r+b", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            # A crash may have left half a line, which must not swallow this one.
            line = b"\n" + line if size and os.pread(file.fileno(), 1, size - 1) != b"\n" else line
            if file.write(line) != len(line):
                raise OSError(f"{self.path} took only a part of the record")
            os.fsync(file.fileno())
        if not size:
            durable.sync_folder(self.path.parent)

    def read(self, unread: list[int]) -> Iterator[Record]:
        """Each record once. The numbers of lines that hold none go into `unread`."""
        seen = set()
        try:
            with self.path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    record = _parse(line)
                    if record is None:
                        unread += [number] if line.strip() else []
                    elif record["id"] not in seen:
                        seen.add(record["id"])
                        yield record
        except FileNotFoundError:
            return
        except OSError as error:
            raise InputError(f"Can't read the audit file {self.path}: {error.strerror}.") from None


def _parse(line: bytes) -> Record | None:
    try:
        record = json.loads(line.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    known = isinstance(record, dict) and record.get("format") == FORMAT
    texts = ("id", "at", "occasion", "run", "status", "effect")
    return record if known and all(isinstance(record.get(key), str) for key in texts) else None


def record_of(report: ActionReport, occasion: str, id: str, payment: object = None) -> Record:
    """`payments` and `host` are what a record is found by. `payment` is its name as given."""
    facts = report.observed.facts if report.observed else {}
    names = [report.params.get("payment"), payment, *facts.get("aliases", [])]
    target = (report.target or "").partition("#")[0]
    head = {
        "format": FORMAT,
        "id": id,
        "at": iso(datetime.now(UTC)),
        "occasion": occasion,
        "payments": list(dict.fromkeys(filter(None, names))),
        "host": target.removeprefix("host:") if target.startswith("host:") else None,
    }
    return head | report.model_dump(mode="json", exclude={"format", "wakes_at"})
