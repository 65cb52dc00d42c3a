"""Validates one large incident with the native engine and with its twin, and compares the two.

The incident has 2,000 processes in /proc samples and in top's output, and 100,000 log lines.
Validation is all from the raw text to the findings: reducing the log, unpacking and parsing the
captures, cross-checking, grading and the hypotheses.
"""

import os
import random
import statistics
import time
from datetime import UTC, datetime, timedelta

from firsthand import Alert
from firsthand.activities.collectors.processes import fill
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.capture import Capture, Frame, Seen
from firsthand.diagnosis.case import Case, Thresholds
from firsthand.diagnosis.digest import digest_log
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.facts import Logs
from firsthand.diagnosis.report import Findings
from firsthand.engine import engine, is_native

PROCESSES, LINES, ROUNDS, TARGET = 2000, 100_000, 7, 10
CPUS, HOG = 16, 1234
NOW = datetime(2026, 3, 2, 10, tzinfo=UTC)
WINDOW = Window(start=NOW - timedelta(minutes=30))
MESSAGES = [
    "INFO [http-{a}] GET /api/orders/{b} returned 200 in {a} ms for client 10.0.{a}.7",
    "INFO [pool-{a}] cache hit for key session:{b} in region eu-west",
    "DEBUG [sched] job {b} moved from queued to running on worker {a}",
    "WARN [db] slow query took {b} ms on replica {a} and held no lock",
    "INFO [auth] user u{b} signed in with a passkey from 10.1.{a}.9",
]


def proc_samples(ticks: dict[int, int]) -> Capture:
    frames, tables = [], []
    for second in range(4):
        busy = sum(ticks.values()) * second
        line = f"{busy} 0 0 {CPUS * 100 * second - busy} 0 0 0 0"
        stat = "\n".join(f"cpu{name} {line}" for name in ["", *range(CPUS)])
        facts = {"hz": 100, "page": 4096}
        frames.append(Frame(NOW.timestamp() + second, {"/proc/stat": stat}, facts))
        fields = "S 1 0 0 0 -1 0 0 0 0 0 {} 0 0 0 20 0 4 0 5 0 {}"
        tables.append(
            {
                pid: (f"{pid} (app{pid}) {fields.format(rate * second, pid)}", "0 0")
                for pid, rate in ticks.items()
            }
        )
    fill(frames, tables)
    return Capture.of("processes", Seen(frames, ""))


def top(ticks: dict[int, int]) -> Capture:
    header = "    PID USER      PR  NI    VIRT    RES    SHR S  %CPU  %MEM     TIME+ COMMAND\n"
    rows = "".join(
        f"{pid:7} app       20   0  812344 {pid * 4:6}   9120 S {rate:5.1f}   0.1   1:02.03 "
        f"app{pid}\n"
        for pid, rate in ticks.items()
    )
    at, text = NOW.timestamp() + 4, f"top - 10:00:04\n{header}{rows}" * 2
    return Capture.of("top", Seen([Frame(at), Frame(at + 2, {"stdout": text})], ""))


def log(chance: random.Random) -> bytes:
    lines = []
    for number in range(LINES):
        at = NOW - timedelta(hours=1 - number / LINES)
        failing = number > 0.9 * LINES and chance.random() < 0.1
        message = (
            "ERROR [pool-{a}] no connection within {b} ms" if failing else chance.choice(MESSAGES)
        )
        text = message.format(a=chance.randrange(256), b=chance.randrange(10**6))
        lines.append(f"{at.isoformat(timespec='milliseconds')} {text}\n")
    return "".join(lines).encode()


def validate(captures: list[Capture], text: bytes) -> Findings:
    logs = Logs(digests=[digest_log("app.log", text, WINDOW, NOW, 0)])
    reduced = Capture.of("logs", Seen([Frame(NOW.timestamp(), facts=logs.model_dump())], ""))
    by_name = {capture.collector: capture for capture in [*captures, reduced]}
    return assess(Case(Alert(name="HighCPU"), "cpu", WINDOW, Thresholds(), by_name)).findings


def main() -> None:
    chance = random.Random(1)
    # A quarter of the processes run a little, and one runs a lot.
    ticks = {pid: int(chance.random() < 0.25) for pid in range(2, PROCESSES + 2)} | {HOG: 900}
    captures, text = [proc_samples(ticks), top(ticks)], log(chance)
    seconds: dict[str, list[float]] = {"native": [], "python": []}
    answers = []
    for _ in range(ROUNDS):
        for name, times in seconds.items():
            os.environ["FIRSTHAND_ENGINE"] = name
            engine.cache_clear()
            if is_native() != (name == "native"):
                raise SystemExit("The native module is not built, so there is nothing to compare.")
            start = time.perf_counter()
            answers.append(validate(captures, text))
            times.append(time.perf_counter() - start)
    cause = answers[0].cause
    if not cause or cause.subject.pid != HOG or any(answer != answers[0] for answer in answers):
        raise SystemExit("The engines did not give the same, right answer.")
    native, twin = map(statistics.median, seconds.values())
    verdict = "met" if twin / native >= TARGET else "MISSED"
    print(
        f"{PROCESSES} processes, {LINES} log lines ({len(text) / 1e6:.1f} MB), median of {ROUNDS}"
    )
    print(f"native {native * 1000:.0f} ms, twin {twin * 1000:.0f} ms, the same findings")
    print(f"ratio {twin / native:.1f}x; the target of {TARGET}x is {verdict}")


if __name__ == "__main__":
    main()
