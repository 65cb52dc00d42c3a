"""Says a symptom, a link and a blame in words, each with its figures."""

from firsthand.core.measurement import Measurement, measurements, percentages, relations
from firsthand.core.times import from_seconds, short
from firsthand.integrations.telemetry.checks.blame import Blame, Breakdown, ms, rate
from firsthand.integrations.telemetry.comparison import UNANSWERED, Shift

Said = tuple[str, list[Measurement]]


def kind(parts: Breakdown, blame: Blame) -> str:
    slow = {"inside": "slow_service", "between": "slow_network", "calls": "more_calls"}
    failing = {"inside": "service_errors", "between": "unanswered", "calls": "new_call"}
    return (slow if parts.symptom == "latency" or blame.is_time else failing)[blame.where]


def symptom(name: str, parts: Breakdown, onset: float) -> Said:
    what = "The latency" if parts.symptom == "latency" else "The share of failed requests"
    change, values = _change(name, parts.shift, parts.symptom == "latency", parts.symptom)
    noise = "" if parts.is_present else ", which is no clear rise"
    when = short(from_seconds(onset))
    return f"{what} of {name} {change} at {when}, by its {parts.source}{noise}.", values


def link(parts: Breakdown, path: tuple[str, ...]) -> Said:
    """From the last service but one to the last."""
    caller, callee = path[-2:]
    added = "time" if parts.symptom == "latency" else "errors"
    part = f"{rate(parts.through(path))} of the added {added}"
    verb = "is spent waiting for" if parts.symptom == "latency" else "come through"
    values = relations(caller, {"calls": callee})
    return f"{caller} calls {callee}, and {part} {verb} that.", values


def headline(target: str, parts: Breakdown, blame: Blame) -> str:
    name, share = blame.service, rate(parts.share(blame.service))
    if parts.symptom == "errors":
        place = {
            "inside": f"begin in {name}",
            "between": f"are calls that {name} doesn't answer",
            "calls": f"begin in a new call of {name}",
        }[blame.where]
        place = f"follow from the slowness of {name}" if blame.is_time else place
        return f"{share} of {target}'s added errors {place}."
    place = {
        "inside": f"inside {name}",
        "between": f"on the way to {name}" if _is_callee(blame) else f"on the way out of {name}",
        "calls": f"in more calls by {name}",
    }[blame.where]
    return f"{share} of {target}'s added {ms(parts.shift.added)} is spent {place}."


def figure(parts: Breakdown, blame: Blame) -> Said:
    """The measurement at the service that is blamed."""
    name, call, operation = blame.service, blame.call, blame.operation
    is_time = parts.symptom == "latency" or blame.is_time
    here = f"{operation.key.name} in {operation.key.service}" if operation else name
    if call and blame.where == "calls" and is_time:
        text = f"Each {here} calls {call.to.name} on {call.to.service} {call.count.now:.2g} times, "
        values = measurements(name, {"calls for each request": call.count.now})
        return f"{text}and did {call.count.before:.2g} times.", values
    if call and is_time:
        waits = "for no answer from" if call.to.name == UNANSWERED else "beyond the own time of"
        what = f"The time that {here} waits {waits} {call.to.service}"
    elif call:
        what = f"The share of {here} that fails with its call to {call.to.service}"
    elif blame.where == "between":
        what = f"The time that callers wait beyond the own time of {name}"
    elif operation:
        what = f"The own time of {here}" if is_time else f"The share of {here} that fails by itself"
    else:
        what = f"The latency of {name}" if is_time else f"The share of failed requests of {name}"
    change, values = _change(name, blame.shift, is_time, "time" if is_time else "failed requests")
    rest = "" if operation or blame.where == "between" else ", more than its callees explain"
    return f"{what} {change}{rest}.", values


def _is_callee(blame: Blame) -> bool:
    return not blame.call or blame.call.to.service == blame.service


def _change(name: str, shift: Shift, is_time: bool, figure: str) -> Said:
    levels = {figure: shift.now, f"{figure} before": shift.before}
    values = measurements(name, levels, "ms") if is_time else percentages(name, levels)
    before, now = map(ms if is_time else rate, shift[:2])
    return f"went from {before} to {now}", values
