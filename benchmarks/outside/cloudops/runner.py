"""Diagnoses one case, through the workflow that production runs."""

from pathlib import Path

from firsthand import Settings
from firsthand.integrations.kubernetes.objects import Ref
from firsthand.testing import record
from outside.cloudops.case import Case
from outside.cloudops.describe.text import Json
from outside.cloudops.dump import write_dump
from outside.cloudops.vocabulary import answer


async def diagnose(folder: Path, work: Path, temporal: str) -> Json:
    case = Case(folder)
    write_dump(case, work / "dump")
    settings = Settings.model_validate({"kubernetes": {"dump": str(work / "dump")}})
    target = Ref("Namespace", "", case.namespace).target
    report = await record(target, work / "recording", settings, temporal)
    (work / "report.json").write_text(report.model_dump_json(indent=1))
    return answer(report)
