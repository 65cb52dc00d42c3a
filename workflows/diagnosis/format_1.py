"""What the first release's workflow decided by itself, and its histories therefore don't hold.

Activities now put all this in the plan and the assessment. Only a run that began in that release
comes here.
"""

from firsthand.core.alert import Alert
from firsthand.diagnosis.planning import Plan
from firsthand.diagnosis.report import Findings
from firsthand.integrations.linux import KINDS
from firsthand.integrations.linux.proposals import propose


def alert_of(alert: Alert, plan: Plan) -> Alert:
    return alert.model_copy(update={"host": plan.route.host}) if plan.route else alert


def is_query(plan: Plan, collector: str) -> bool:
    return plan.format == 1 and collector == "Prometheus"


def host_kinds(plan: Plan) -> tuple[str, ...]:
    return KINDS if plan.format == 1 else plan.host_kinds


def with_fix(findings: Findings) -> Findings:
    cause = findings.cause
    if not cause or cause.target:
        return findings
    return findings.model_copy(update={"cause": cause.model_copy(update={"fix": propose(cause)})})
