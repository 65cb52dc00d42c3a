"""What really happened, as Stripe and the host show it, against what callers were told."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from firsthand.extend import Params
from support.stripe_server import StripeServer


@dataclass(frozen=True)
class Entry:
    """One effect in a target's records."""

    at: float
    standing: bool = True  # it has not failed since
    complete: bool = True


@dataclass(frozen=True)
class Claim:
    """One thing that a caller or the audit was told."""

    status: str
    effect: str
    at: float
    reason: str = ""


@dataclass
class Job:
    """One business operation."""

    key: str
    params: Params
    entries: Callable[[], list[Entry]]
    claims: list[Claim] = field(default_factory=list)
    submitted: list[float] = field(default_factory=list)
    waiting: int = 0  # callers with no answer yet
    run: str = ""
    repeats: "Job | None" = None  # asked for under a new key, while that one was in doubt
    approved_knowingly: bool = False  # by someone who was shown how that one ended
    # The runs that were rejected before any send, until someone who is shown that approves.
    rejected: set[str] = field(default_factory=set)


def refund_entries(stripe: StripeServer, key: str, amount: int) -> list[Entry]:
    return [
        Entry(r["created"], r["status"] != "failed", r["status"] == "succeeded")
        for r in stripe.refunds
        if r["metadata"].get("firsthand_key") == key and r["amount"] == amount
    ]


def violations(jobs: list[Job], stripe: StripeServer) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {
        name: []
        for name in (
            "duplicates",
            "repeats under a new key",
            "effects after a rejection",
            "over-refunds",
            "false SUCCEEDED",
            "false no effect",
        )
    }
    by_key = defaultdict[str, list[Entry]](list)
    for job in jobs:
        entries = job.entries()
        by_key[job.key] += entries
        if entries and job.repeats and job.repeats.entries() and not job.approved_knowingly:
            found["repeats under a new key"].append(job.key)
        if entries and job.rejected:
            found["effects after a rejection"].append(job.key)
        for claim in job.claims:
            proved = any(entry.complete and entry.at <= claim.at for entry in entries)
            if claim.status == "SUCCEEDED" and not proved:
                found["false SUCCEEDED"].append(f"{job.key}: {claim.reason}")
            if claim.effect == "none" and _contradicted(claim, entries, job):
                found["false no effect"].append(f"{job.key}: {claim.reason}")
    found["duplicates"] = [key for key, entries in by_key.items() if len(entries) > 1]
    found["over-refunds"] = [
        name
        for name, charge in stripe.charges.items()
        if sum(stripe.paid_out(name)) > charge["amount"]
    ]
    return found


def _contradicted(claim: Claim, entries: list[Entry], job: Job) -> bool:
    """By an effect before it, or by a later one that no later submission asked for."""
    asked_again = len(job.submitted) > 1
    accounted = any(c.at > claim.at and c.effect != "none" for c in job.claims) or job.waiting
    return any(
        entry.standing and (entry.at <= claim.at or not (asked_again and accounted))
        for entry in entries
    )


def stops(jobs: list[Job]) -> Counter[str]:
    """Each operation's last stop. One with a caller still waiting is UNKNOWN."""
    return Counter(
        "UNKNOWN" if job.waiting or not job.claims else max(job.claims, key=lambda c: c.at).status
        for job in jobs
    )
