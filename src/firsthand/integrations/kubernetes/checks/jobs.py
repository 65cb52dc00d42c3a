"""Jobs and CronJobs: did they run, and end well?"""

from firsthand.core.text import duration
from firsthand.integrations.kubernetes.checks import workloads
from firsthand.integrations.kubernetes.checks.cluster import Cluster, examines, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen, distinct
from firsthand.integrations.kubernetes.objects import Obj


@examines("Job")
def examine_job(cluster: Cluster, job: Obj) -> Finding:
    if job.holds("Complete") or job.holds("SuccessCriteriaMet"):
        return Finding(False, status(job, f"{job} has completed."))
    failure = next((job.condition(c) for c in ("Failed", "FailureTarget") if job.holds(c)), {})
    tries = f"{job.get('status.failed', 0)} of its pods have failed"
    if failure:
        state = status(job, f"{job} has failed ({failure.get('reason')}), and {tries}.")
    else:
        age = duration(cluster.now - (job.time("status.startTime") or job.created))
        state = status(job, f"{job} has not completed after {age}, and {tries}.")
    failing, faults = workloads.of_pods(cluster, job, state, short=True)
    if failure.get("reason") == "DeadlineExceeded" and not faults:
        faults = [_deadline(cluster, job, state)]
    elif failure and not faults:
        cluster.gaps.append(f"the pods of {job} are gone, and their logs with them")
    elif not failure:
        faults += _suspended(job, state) or workloads.of_creation(cluster, job, state)
    return Finding(True if failure or failing or faults else None, state, distinct(faults))


@examines("CronJob")
def examine_cron_job(cluster: Cluster, cron: Obj) -> Finding:
    last = cron.time("status.lastSuccessfulTime")
    succeeded = f"last succeeded {cluster.ago(last)}" if last else "has never succeeded"
    state = status(cron, f"{cron} ({cron.get('spec.schedule')}) {succeeded}.")
    if suspended := _suspended(cron, state):
        return Finding(True, state, tuple(suspended))
    for job in sorted(cluster.owned(cron, "Job"), key=lambda job: -job.created):
        found = cluster.examine(job)
        if found and found.failing is None and (blocked := _blocked(cluster, cron, job, found)):
            return Finding(True, state, (blocked,))
        if found and found.failing is not None:
            summary, link = f"{state.text} {found.state.text}", workloads.owns(cron, job)
            faults = [fault.behind(cron.ref, summary, state, link) for fault in found.faults]
            return Finding(found.failing, state, tuple(faults))
    faults = workloads.of_creation(cluster, cron, state)
    return Finding(True if faults else None, state, tuple(faults))


def _deadline(cluster: Cluster, job: Obj, state: Seen) -> Fault:
    root = cluster.root(job)
    text = f"{root} has activeDeadlineSeconds {job.get('spec.activeDeadlineSeconds')}"
    fault = Fault(
        "job_deadline",
        root.ref,
        f"{text}, and {job} was stopped at that deadline before it had finished.",
        "Raise activeDeadlineSeconds, or find what made the run slower.",
        (spec(root, f"{text}."), state),
        details={"field": "activeDeadlineSeconds"},
    )
    return fault.behind(
        job.ref, state.text, state, workloads.owns(root, job) if root is not job else None
    )


def _suspended(obj: Obj, state: Seen) -> list[Fault]:
    if not obj.get("spec.suspend"):
        return []
    text = f"{obj} has spec.suspend set, so it starts nothing."
    patch = '\'{"spec":{"suspend":false}}\''
    advice = f"If that is not meant: kubectl patch {obj.ref.kubectl} -p {patch}"
    return [Fault("suspended", obj.ref, text, advice, (spec(obj, text), state))]


def _blocked(cluster: Cluster, cron: Obj, job: Obj, found: Finding) -> Fault | None:
    if not (skipped := cluster.event(cron, "JobAlreadyActive")):
        return None
    text = f"{cron} has concurrencyPolicy Forbid, so it skips its runs while {job} goes on."
    advice = f"See why {job} doesn't end, and set activeDeadlineSeconds to bound the next."
    evidence = (spec(cron, text), skipped, found.state)
    return Fault("job_blocks_schedule", cron.ref, f"{text} {found.state.text}", advice, evidence)
