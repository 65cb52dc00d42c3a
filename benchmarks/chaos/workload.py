"""The operations, drawn from a seed. Each group of them is submitted at once."""

import json
import random
import subprocess
from functools import partial
from pathlib import Path

from chaos.effects import Entry, Job, refund_entries
from firsthand import Refund, RestartService, TerminateProcess, TruncateLog
from firsthand.extend import Params
from support import managers
from support.faults import Lab
from support.stripe_server import StripeServer

# Of each request to create a refund, in percent. The rest are answered as they should be.
STRIPE_FAULTS = {
    "drop request": 4, "drop reply": 4, "garble reply": 1, "commit late": 3, "arrive late": 2,
    "500 applied": 2, "500 late": 2, "500": 0.3, "409": 2, "429": 4, "401": 1,
    "pending then succeed": 4, "pending then fail": 2,
}  # fmt: skip
_STAMP = "date +%s.%N >> {}"


class Stamp(Params):
    action = "stamp"

    name: str


def stripe_fault(chance: random.Random) -> str | None:
    weights = [*STRIPE_FAULTS.values(), 100 - sum(STRIPE_FAULTS.values())]
    return chance.choices([*STRIPE_FAULTS, None], weights)[0]


def refunds(chance: random.Random, stripe: StripeServer, count: int) -> list[list[Job]]:
    """One to four on each payment. Some ask for more than remains, and some need approval."""
    groups, made = [], 0
    while made < count:
        total = chance.choice([10000] * 9 + [400000])
        charge, group = stripe.charge(total), []
        for _ in range(min(chance.choice([1, 1, 2, 2, 3, 4]), count - made)):
            key, amount = f"refund-{made}", total * chance.choice([10, 30, 30, 30, 60, 100]) // 100
            params = Refund(payment=charge, amount=amount, currency="USD", provider="stripe")
            group.append(Job(key, params, partial(refund_entries, stripe, key, amount)))
            made += 1
        groups.append(group)
    return groups


def ops(lab: Lab, count: int) -> tuple[list[list[Job]], str]:
    """Each kind in turn, on a target that writes down whatever is done to it. Also the config."""
    folder, jobs, programs = lab.folder, [], {}
    for number in range(count):
        key = f"op-{number}"
        book = folder / f"{key}.book"
        entries = partial(_stamps, book)
        if number % 4 == 0:
            params: Params = Stamp(name=key)
        elif number % 4 == 1:
            pid = _target_process(lab, book, stubborn=number % 8 == 1).pid
            params, entries = TerminateProcess(pid=pid), partial(_signals, book, pid)
        elif number % 4 == 2:
            (log := folder / f"{key}.log").write_text(f"{key}\n" * 100_000)
            params, entries = TruncateLog(path=str(log)), partial(_archives, log)
        else:
            (folder / f"{key}.sh").write_text(f"{_STAMP.format(book)}\nexec sleep {lab.seconds}\n")
            programs[key] = f"/bin/sh {folder}/{key}.sh"
            params, entries = (
                RestartService(name=key, manager="supervisor"),
                partial(_stamps, book, 1),
            )
        jobs.append([Job(key, params, entries)])
    control = managers.supervisor(lab, **programs)["supervisorctl"] if programs else ["false"]
    book_path = f"{folder}/{{name}}.book"
    config = f"""
        [ops]
        per_host = 1000
        per_fleet = 1000
        settle_seconds = 0.5
        log_paths = {json.dumps([str(folder)])}
        supervisorctl = {json.dumps(control)}
        [runbooks.stamp]
        command = {json.dumps(["sh", "-c", "sleep 0.3; " + _STAMP.format('"$0"'), book_path])}
        check = {json.dumps(["test", "-s", book_path])}
        resource = "{{name}}"
        check_seconds = 3
        parameters.name = {{}}
    """
    return jobs, config


def _target_process(lab: Lab, book: Path, stubborn: bool) -> subprocess.Popen[str]:
    """It lingers after a SIGTERM, long enough to write down a second."""
    script = f"trap '{_STAMP.format(book)}' TERM; sleep {lab.seconds} & wait"
    return lab.run("sh", "-c", f"{script}; sleep {lab.seconds if stubborn else 1} & wait $!")


def _signals(book: Path, pid: int) -> list[Entry]:
    ended = ") Z " in Path(f"/proc/{pid}/stat").read_text()  # nothing has reaped it yet
    return [Entry(entry.at, complete=ended) for entry in _stamps(book)]


def _stamps(book: Path, skip: int = 0) -> list[Entry]:
    return [Entry(float(at)) for at in (book.read_text().split() if book.exists() else [])[skip:]]


def _archives(log: Path) -> list[Entry]:
    emptied = not log.stat().st_size
    archives = log.parent.glob(f"{log.name}.*.gz")
    return [Entry(path.stat().st_mtime, complete=emptied) for path in archives]
