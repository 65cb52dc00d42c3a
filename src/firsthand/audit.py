"""The record that outlives Temporal's retention."""

import json
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from firsthand.actions.report import ActionReport
from firsthand.config.environment import home
from firsthand.config.settings import Settings
from firsthand.core.errors import InputError
from firsthand.core.times import iso
from firsthand.io import durable

Record = dict[str, Any]

FORMAT = 1

_CHOOSE = "INSERT INTO chosen VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET place = excluded.place"


class AuditSink(ABC):
    """Where actions' records go. Pass an instance as `FirsthandPlugin(audit=...)`.

    Example:
        class TableSink(AuditSink):
            def append(self, record: dict[str, Any]) -> None:
                table.put(key=record["id"], value=json.dumps(record))
    """

    @abstractmethod
    def append(self, record: Record) -> None:
        """Returns once the record is durable. A retry may bring the same `id` again."""

    def check(self) -> None:
        """Raises if a record could not be kept now, so that no action runs without one."""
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

    def read(
        self,
        unread: list[int],
        wanted: Callable[[Record], bool] = lambda record: True,
        every: bool = True,
    ) -> Iterator[Record]:
        """Each record once, or if not `every`, each run's last, which holds all that came before.

        The numbers of lines that hold none go into `unread`.
        """
        try:
            # A database with no name is a temporary file, so a long audit takes no more memory.
            with self.path.open("rb") as file, closing(sqlite3.connect("")) as index:
                index.execute("CREATE TABLE seen (id TEXT PRIMARY KEY) WITHOUT ROWID")
                index.execute("CREATE TABLE chosen (name TEXT UNIQUE, place INTEGER)")
                for place, record in _records(file, unread):
                    id = ascii(record["id"])
                    new = index.execute("INSERT OR IGNORE INTO seen VALUES (?)", [id]).rowcount
                    if new and wanted(record):
                        name = id if every else ascii(record.get("run_id") or record["id"])
                        index.execute(_CHOOSE, [name, place])
                for (place,) in index.execute("SELECT place FROM chosen ORDER BY rowid"):
                    file.seek(place)
                    yield from filter(None, [_parse(file.readline())])
        except FileNotFoundError:
            return
        except OSError as error:
            raise InputError(f"Can't read the audit file {self.path}: {error.strerror}.") from None
        except sqlite3.OperationalError as error:
            raise InputError(
                f"An audit this long needs a temporary file ({error}). Set TMPDIR to a folder "
                "with room."
            ) from None


def _records(file: BinaryIO, unread: list[int]) -> Iterator[tuple[int, Record]]:
    place = 0
    for number, line in enumerate(file, 1):
        if record := _parse(line):
            yield place, record
        elif line.strip():
            unread.append(number)
        place += len(line)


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
