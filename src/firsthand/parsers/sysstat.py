"""What sysstat's tools share: a time column with no label, and `-o JSON`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from firsthand.core.errors import InputError
from firsthand.engine.plan import Cell, Column, Row
from firsthand.parsers.result import Parsed
from firsthand.parsers.table import Layout

CLOCK = {"@": Column("time", Cell.CLOCK), "@@": Column("", Cell.WORD)}
_JSON = re.compile(rb'\{\s*"sysstat"\s*:')


def label_clock(header: str, first_labels: str) -> str:
    """Puts "@" in place of whatever stands before the first real label."""
    first = re.search(rf"(?<=\s)(?:{first_labels})(?=\s)", header)
    if not first:
        return header
    lead = header[: first.start()].split()
    # Some locales follow the time with its zone.
    zoned = len(lead) == 2 and lead[0][0].isdigit() and lead[1].upper() not in ("AM", "PM")
    return ("@ @@ " if zoned else "@ ").ljust(first.start()) + header[first.start() :]


def is_json(data: bytes) -> bool:
    return bool(_JSON.search(data, 0, 2000))


def read_json(layout: Layout, data: bytes, labels: Mapping[str, str]) -> Parsed:
    """`labels` maps the JSON's keys to the text report's labels, where they differ."""
    start = _JSON.search(data)
    assert start
    rows = []
    try:
        text = data[start.start() :].decode(errors="replace")
        document, _ = json.JSONDecoder().raw_decode(text)
        for sample, report in enumerate(document["sysstat"]["hosts"][0]["statistics"]):
            for entries in (value for value in report.values() if isinstance(value, list)):
                for entry in entries:
                    cells = {labels.get(key, key): value for key, value in entry.items()}
                    if layout.wanted(set(cells)):
                        row = _row(layout, {"@": report.get("timestamp", sample), **cells})
                        rows.append(row | {"sample": sample})
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(
            f"The {layout.tool} JSON is cut short or damaged ({error}). Give the whole output."
        ) from None
    rows = [row for row in rows if row[layout.key[0]] is not None]
    if not rows:
        raise InputError(f"This JSON holds no {layout.tool} rows. Try `{layout.example}`.")
    return Parsed("exact", rows)


def _row(layout: Layout, cells: dict[str, Any]) -> Row:
    row = layout.blank()
    for label, value in cells.items():
        column = layout.columns.get(label)
        if not column or not column.name or value in ("-", "", None):
            continue
        if column.cell not in (Cell.NUMBER, Cell.INTEGER, Cell.BYTES):
            row[column.name] = str(value)
        elif (number := float(value) * (column.scale or 1)) >= 0:
            row[column.name] = number if column.cell is Cell.NUMBER else round(number)
    return row
