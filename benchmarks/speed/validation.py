"""Validates one large incident beside the pure-Python engine, and on two threads beside one.

The incident has 2,000 processes in /proc samples and in top's output, and 100,000 log lines.
Validation is all from the raw text to the findings: reducing the log, unpacking and parsing the
captures, cross-checking, grading and the hypotheses.
"""

import asyncio
import os
import random
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from multiprocessing import get_context
from unittest.mock import patch

from firsthand import Alert
from firsthand.cli import process
from firsthand.diagnosis.assess import assess
from firsthand.diagnosis.capture import Capture, CollectorResult, Frame
from firsthand.diagnosis.case import Case, Thresholds
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.report import Findings
from firsthand.engine import engine
from firsthand.integrations.linux.collectors.processes import fill
from firsthand.integrations.linux.facts import Logs
from firsthand.integrations.linux.log_digest import digest_log
from speed.measure import Result, Setting, Work, agree, faster, race, times, took

CPUS, HOG = 16, 12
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
    return Capture.of("processes", CollectorResult(frames, ""))


def top(ticks: dict[int, int]) -> Capture:
    header = "    PID USER      PR  NI    VIRT    RES    SHR S  %CPU  %MEM     TIME+ COMMAND\n"
    rows = "".join(
        f"{pid:7} app       20   0  812344 {pid * 4:6}   9120 S {rate:5.1f}   0.1   1:02.03 "
        f"app{pid}\n"
        for pid, rate in ticks.items()
    )
    at, text = NOW.timestamp() + 4, f"top - 10:00:04\n{header}{rows}" * 2
    return Capture.of("top", CollectorResult([Frame(at), Frame(at + 2, {"stdout": text})], ""))


def log(chance: random.Random, count: int) -> bytes:
    lines = []
    for number in range(count):
        at = NOW - timedelta(hours=1 - number / count)
        failing = number > 0.9 * count and chance.random() < 0.1
        message = (
            "ERROR [pool-{a}] no connection within {b} ms" if failing else chance.choice(MESSAGES)
        )
        text = message.format(a=chance.randrange(256), b=chance.randrange(10**6))
        lines.append(f"{at.isoformat(timespec='milliseconds')} {text}\n")
    return "".join(lines).encode()


def validate(captures: list[Capture], text: bytes) -> Findings:
    logs = Logs(digests=[digest_log("app.log", text, WINDOW, NOW, 0)])
    reduced = Capture.of(
        "logs", CollectorResult([Frame(NOW.timestamp(), facts=logs.model_dump())], "")
    )
    by_name = {capture.collector: capture for capture in [*captures, reduced]}
    return assess(Case(Alert(name="HighCPU"), "cpu", WINDOW, Thresholds(), by_name)).findings


def work(setting: Setting) -> Work:
    chance = random.Random(1)
    # A quarter of the processes run a little, and one runs a lot.
    pids = range(2, setting.count(2000) + 2)
    ticks = {pid: int(chance.random() < 0.25) for pid in pids} | {HOG: 900}
    return partial(validate, [proc_samples(ticks), top(ticks)], log(chance, setting.count(100_000)))


def _with_pure_python(validation: Work) -> Findings:
    try:
        with patch.dict(os.environ, FIRSTHAND_ENGINE="python"):
            engine.cache_clear()
            return validation()
    finally:
        engine.cache_clear()


def beside_pure_python(setting: Setting) -> Iterator[Result]:
    what, validation = "Validate a large incident", work(setting)
    native, pure = race(
        validation, partial(_with_pure_python, validation), rounds=setting.rounds(7)
    )
    agree(what, native.answer, pure.answer)
    agree(what, HOG, native.answer.cause and native.answer.cause.subject.pid)
    yield faster(what, native.seconds, "the pure-Python engine", pure.seconds, 20)


async def _loop_delay(validation: Work, count: int) -> float:
    """By how much it was late at worst beside two threads, when it asked to wake every 10 ms."""
    loop, late = asyncio.get_running_loop(), 0.0
    with ThreadPoolExecutor(2) as pool:
        done = asyncio.gather(*(loop.run_in_executor(pool, validation) for _ in range(count)))
        while not done.done():
            due = time.perf_counter() + 0.01
            await asyncio.wait([done], timeout=0.01)
            late = max(late, time.perf_counter() - due)
    agree("Validation on threads", *done.result())
    return late


@cache
def _work_in_this_process(setting: Setting) -> Work:
    return work(setting)


def _validate_in_process(setting: Setting, count: int) -> object:
    return [_work_in_this_process(setting)() for _ in range(count)][-1]


def on_threads(setting: Setting) -> Iterator[Result]:
    """Two processes show what two cores of this machine can give."""
    count, validation = setting.count(40), work(setting)

    def on(threads: int) -> object:
        with ThreadPoolExecutor(threads) as pool:
            return [*pool.map(lambda _: validation(), range(count))][-1]

    def among(pools: list[ProcessPoolExecutor]) -> object:
        started = [p.submit(_validate_in_process, setting, count // len(pools)) for p in pools]
        return [each.result() for each in started][-1]

    make = partial(ProcessPoolExecutor, 1, get_context("spawn"), process.settle)
    with make() as first, make() as second:
        among([first, second])
        works = (
            partial(on, 2),
            partial(on, 1),
            partial(among, [first, second]),
            partial(among, [first]),
        )
        timed = race(*works, rounds=setting.rounds(11))
    what = "Validate it 40 times on two threads"
    agree(what, *(each.answer for each in timed))
    threads, processes = timed[1].seconds / timed[0].seconds, timed[3].seconds / timed[2].seconds
    yield Result(
        what,
        f"{took(timed[0].seconds)}, {times(threads)} one thread",
        f"two processes {took(timed[2].seconds)}, {times(processes)} one",
        f"{times(threads / processes)} their gain",
        "≥ 0.9×",
        threads / processes >= 0.9,
    )
    late = max(asyncio.run(_loop_delay(validation, count)) for _ in range(setting.rounds(11)))
    yield Result("The event loop's worst delay", took(late), "", "", "< 100 ms", late < 0.1)
