"""What was read of one server."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from firsthand.diagnosis.case import Case, Fact
from firsthand.servers.facts import Session
from firsthand.servers.session_faults import Dialect, Sample


def _signal(function: str, column: str, session: Session, start: str | None) -> str:
    pin = f" AND {column} = '{start}'" if start else ""
    return f"SELECT {function}(pid) FROM pg_stat_activity WHERE pid = {session.id}{pin};"


DIALECT = Dialect(
    "PostgreSQL",
    "pid",
    end=lambda s: _signal("pg_terminate_backend", "xact_start", s, s.transaction_start),
    cancel=lambda s: _signal("pg_cancel_backend", "query_start", s, s.query_start),
    explain="EXPLAIN",
)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


@dataclass
class State:
    case: Case
    samples: list[Sample]
    facts: dict[str, Any]

    def __getitem__(self, query: str) -> list[dict[str, Any]]:
        return list(self.facts.get(query, []))

    @property
    def sessions(self) -> list[Session]:
        return self.samples[-1][1]

    @property
    def can_fix(self) -> bool:
        return bool(self.facts.get("can_fix"))

    @cached_property
    def server(self) -> dict[str, Any]:
        return next(iter(self["server"]), {})

    def setting(self, name: str, default: str = "") -> str:
        return next((row["value"] for row in self["settings"] if row["name"] == name), default)

    def cite(self, text: str, **more: Any) -> Fact:
        return self.case.cite("postgres", text, quoted=True, **more)
