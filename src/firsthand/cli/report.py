"""A report on the terminal: the cause and the next step first, and all of it on one screen."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from firsthand.cli import render
from firsthand.core.stops import Stop, StopReport
from firsthand.core.text import one_line
from firsthand.diagnosis.evidence import Evidence
from firsthand.diagnosis.report import Diagnosis

_COLOURS = {Stop.SUCCEEDED: "green", Stop.FAILED: "red"}


class _Sheet:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.grid = Table.grid(padding=(0, 1))
        self.grid.add_column(style="bold", no_wrap=True, min_width=9)
        self.grid.add_column(overflow="fold")

    def add(self, title: str, lines: Sequence[str], most: int = 1, style: str = "") -> None:
        shown = [one_line(line, 2000) for line in (lines if self.verbose else lines[:most])]
        if len(lines) > len(shown):
            shown[-1] += f" (+{len(lines) - len(shown)} more)"
        if shown:
            self.grid.add_row(title, Text("\n".join(shown), style))


def print_report(report: StopReport, verbose: bool) -> None:
    sheet = _Sheet(verbose)
    found = report if isinstance(report, Diagnosis) else None
    heading = f"{found.alert.name} on {found.alert.host} ({found.kind})" if found else ""
    if found and found.classified_by == "model":
        heading += ", its kind guessed by the model"
    if found and found.cause:
        heading += f", confidence {found.cause.confidence}"
    sheet.grid.add_row(Text(report.status, _COLOURS.get(report.status, "yellow")), Text(heading))
    if found and found.cause:
        sheet.add("Cause", [_cited(report.reason, found.cause.cites)], style="bold")
    else:
        sheet.add("Why", [report.reason], style="bold")
    sheet.add("Next", [report.needs] if report.needs else [])
    if found:
        _add_findings(sheet, found)
    sheet.add(
        "Run" if verbose else "More",
        [report.run if verbose else f"firsthand show {report.run}"],
        style="dim",
    )
    render.show(sheet.grid)


def _add_findings(sheet: _Sheet, found: Diagnosis) -> None:
    by_id = {evidence.id: evidence for evidence in found.evidence}
    leading = found.cause.cites if found.cause else found.symptom_cites
    sheet.add("Explained", [_cited(claim.text, claim.cites) for claim in found.model.claims], 2)
    sheet.add(
        "Conflict", [_cited(conflict.summary, conflict.cites) for conflict in found.conflicts], 2
    )
    for title, verified in (("Also", True), ("Possible", False)):
        others = [
            _cited(
                ("The model's idea, unverified: " if h.origin == "model" else "") + h.summary,
                h.cites,
            )
            for h in found.alternatives
            if h.verified is verified
        ]
        sheet.add(title, others, 2)
    listed = [name for name in (by_id if sheet.verbose else leading) if name not in found.context]
    sheet.add("Evidence", [_evidence(by_id[name], found.reason) for name in listed], 3)
    sheet.add(
        "Context", [_evidence(by_id[name]) for name in found.context], 1 if found.cause else 4
    )
    if sheet.verbose:
        sheet.add("Ruled out", [_cited(item.summary, item.cites) for item in found.ruled_out])
    elif found.ruled_out:
        sheet.add(
            "Ruled out", ["; ".join(item.summary.partition(" (")[0] for item in found.ruled_out)]
        )
    sheet.add("Missing", [f"{gap.source}: {gap.reason}" for gap in found.missing], 4)
    if sheet.verbose:
        sheet.add("Coverage", [f"{name}: {text}" for name, text in found.coverage.items()])
    if found.model.status != "verified":
        sheet.add("Model", [found.model.detail], style="dim")


def _evidence(evidence: Evidence, said: str = "") -> str:
    content = "As stated above." if evidence.content in said else evidence.content
    return f"{evidence.id} {content} ({evidence.source}, {evidence.confidence})"


def _cited(text: str, cites: Sequence[str]) -> str:
    return f"{text} [{' '.join(cites)}]"
