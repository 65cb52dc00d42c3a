"""What the sets of telemetry share: an export goes to the product, and its report comes back."""

import json
from pathlib import Path
from typing import Any

from firsthand import Alert, Settings
from firsthand.diagnosis.report import Diagnosis
from firsthand.testing import record

Json = dict[str, Any]


def write_metrics(folder: Path, metrics: Json) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metrics.json").write_text(json.dumps(metrics))


def settings_for(work: Path) -> Settings:
    """The export is in `work`, as `files` and, where the set has one, `reference`."""
    folders = {
        name: [str(work / name)] for name in ("files", "reference") if (work / name).exists()
    }
    return Settings.model_validate({"telemetry": folders})


async def diagnose(alert: Alert, work: Path, temporal: str) -> Diagnosis:
    report = await record(alert, work / "recording", settings_for(work), temporal)
    (work / "report.json").write_text(report.model_dump_json(indent=1))
    return report


def answer(report: Diagnosis, cause: str | None = None) -> Json:
    ranked = [one.subject.model_dump().get("service") for one in report.hypotheses]
    return {
        "status": report.status.value,
        "object": ranked[0] if report.cause else None,
        "cause": cause,
        "ranked": [name for name in dict.fromkeys(ranked) if name],
    }
