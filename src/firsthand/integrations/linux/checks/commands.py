"""The output of the user's own commands, shown as context unless a hypothesis has cited it."""

from firsthand.diagnosis.case import Case
from firsthand.integrations.linux import linux


@linux.supporting_check(order=90)
def check(case: Case) -> None:
    cited = {fact.source for fact in case.facts}
    for name in case.captures:
        frames = case.frames(name)
        if frames and frames[-1].facts.get("custom") and name not in cited:
            lines = (case.output(name) or "").strip().splitlines()
            case.context.append(case.cite(name, " | ".join(lines[:5]), reliable=False, quoted=True))
