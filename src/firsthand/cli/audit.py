"""`firsthand audit`. It needs no Temporal server."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from firsthand.audit import AuditFile, Record
from firsthand.cli import batches, render
from firsthand.config.settings import Settings
from firsthand.hosts.machine import hostname, is_this_machine


def run(
    name: str | None,
    payment: str | None,
    host: str | None,
    every: bool,
    as_json: bool,
    config: Path | None,
) -> None:
    settings = Settings.load(config)

    def is_host(record: Record, wanted: str) -> bool:
        here = is_this_machine(wanted, settings.host_aliases)
        names = {wanted.lower(), hostname().lower() if here else wanted.lower()}
        return str(record.get("host") or "\0").lower() in names

    def wanted(record: Record) -> bool:
        payments = record.get("payments") or []
        named = [*payments, record["run"], record.get("key"), record.get("provider_ref")]
        return (
            (name is None or name in named or is_host(record, name))
            and (payment is None or payment in payments)
            and (host is None or is_host(record, host))
        )

    file, unread = AuditFile(settings), list[int]()
    records: Iterator[Record] = file.read(unread, wanted, every)
    records = chain(list(islice(records, 1)), records)  # by the first, all lines have been read
    if unread:
        lines = ", ".join(map(str, unread[:10]))
        render.warn(f"{file.path}: {len(unread)} line(s) hold no record of this format: {lines}.")
    if as_json:
        batches.print_json({}, "records", batches.of(records), lambda: {"unread_lines": unread})
    elif not render.long_table(batches.of(map(_row, records))):
        print(f"No such records in {file.path}.")


def _row(record: Record) -> Record:
    attempts = record.get("attempts") or []
    return {
        "at": re.sub(r"\.\d+", "", record["at"]),
        "status": record["status"],
        "effect": record["effect"],
        "what": record.get("what"),
        "key": record.get("key"),
        "requester": record.get("requester"),
        "approver": (record.get("approval") or {}).get("by"),
        "attested_by": (record.get("attestation") or {}).get("by"),
        "refused": sum(1 for attempt in attempts if attempt.get("refused")) or None,
        "reference": record.get("provider_ref") if record.get("payments") else None,
    }
