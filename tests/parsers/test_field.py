"""Inputs that similar tools misread, each with its right values."""

import json

import pytest

from firsthand import parse
from support.cli import ROOT

FIELD = ROOT.parent / "shared/field"
CASES = json.loads((FIELD / "cases.json").read_text()) if FIELD.exists() else []


def holds(row, wanted):
    def has(name, value):
        if name == "message_has":
            return value in row["message"]
        return value.items() <= row[name].items() if name == "labels" else row[name] == value

    return all(has(*pair) for pair in wanted.items())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_case_is_read_rightly(case):
    rows = parse(case["tool"], (FIELD / case["file"]).read_bytes()).rows
    assert len(rows) == case["count"]
    rest = iter(rows)
    assert all(any(holds(row, wanted) for row in rest) for wanted in case["rows"]), rows
