"""Groups log lines into templates beside Drain3, and scores both against the true templates.

Drain3 is given the bare messages. Firsthand also reads each line's time and level.
"""

import csv
import random
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import timedelta
from functools import partial

from firsthand.core.times import to_micros
from firsthand.engine import engine
from firsthand.parsers.logs.syntax import SYNTAX, clock
from speed import sample_logs
from speed.measure import Result, Setting, Work, faster, race

Group = tuple[int, int, int]  # its size, and its first and last line, which in effect name it

# Numbers, addresses and hex, as Drain3's manual advises. It groups better with them, and slower.
_MASKS = (r"\d{1,3}(?:\.\d{1,3}){3}", r"0x[0-9a-fA-F]+", r"[-+]?\d+")


def _dated(messages: list[str]) -> bytes:
    """A millisecond apart, so that a group's first and last time give its lines' numbers."""
    times = (sample_logs.START + timedelta(milliseconds=line) for line in range(len(messages)))
    lines = (f"{sample_logs.stamp(t)} {text}\n" for t, text in zip(times, messages, strict=True))
    return "".join(lines).encode()


def _ours(data: bytes) -> set[Group]:
    start = to_micros(sample_logs.START)
    grouper = engine().LogGrouper(SYNTAX, clock(sample_logs.START), (start, 2**62))
    grouper.feed(data)
    groups = grouper.groups()
    return {(size, (a - start) // 1000, (b - start) // 1000) for _, _, _, size, a, b, _ in groups}


def _drain(messages: list[str], masks: Iterable[str] = ()) -> list[int]:
    from drain3 import TemplateMiner
    from drain3.masking import MaskingInstruction
    from drain3.template_miner_config import TemplateMinerConfig

    config = TemplateMinerConfig()
    config.masking_instructions = [
        MaskingInstruction(rf"(?<![A-Za-z0-9]){mask}(?![A-Za-z0-9])", "*") for mask in masks
    ]
    miner = TemplateMiner(config=config)
    return [miner.add_log_message(text)["cluster_id"] for text in messages]


def _groups(labels: Iterable[Hashable]) -> set[Group]:
    lines = defaultdict(list)
    for line, label in enumerate(labels):
        lines[label].append(line)
    return {(len(members), members[0], members[-1]) for members in lines.values()}


def _accuracy(found: set[Group], truth: set[Group]) -> float:
    """The share of lines whose group is exactly their true one."""
    return sum(group[0] for group in found & truth) / sum(group[0] for group in truth)


def _as_good(work: str, ours: float, drain: float) -> Result:
    return Result(work, f"{ours:.1%}", f"Drain3 {drain:.1%}", "", "as good", ours >= drain)


def _made(count: int) -> tuple[list[str], list[str]]:
    chance = random.Random(1)
    made = [sample_logs.message(chance) for _ in range(count)]
    return [text for text, _ in made], [template for _, template in made]


def work(setting: Setting) -> Work:
    return partial(_ours, _dated(_made(setting.count(100_000))[0]) * 10)


def run(setting: Setting) -> Iterator[Result]:
    messages, templates = _made(setting.count(1_000_000))
    works = partial(_drain, messages), partial(_drain, messages, _MASKS)
    data, repeats = _dated(messages), 20  # so that a slow spell can't take up all of one turn

    def repeatedly() -> set[Group]:
        return [_ours(data) for _ in range(repeats)][-1]

    ours, bare, masked = race(repeatedly, *works, rounds=setting.rounds(3))
    ours = ours._replace(seconds=ours.seconds / repeats)
    what, truth = "Group 1,000,000 lines", _groups(templates)
    yield faster(what, ours.seconds, "Drain3", bare.seconds, 30)
    yield faster(what, ours.seconds, "Drain3 with masks", masked.seconds, None)
    best = max(_accuracy(_groups(peer.answer), truth) for peer in (bare, masked))
    yield _as_good("Lines grouped rightly, of those", _accuracy(ours.answer, truth), best)
    if setting.loghub:
        scores = [_score(path.read_text()) for path in setting.loghub.glob("*/*_structured.csv")]
        mine, *drains = map(statistics.mean, zip(*scores, strict=True))
        yield _as_good(f"Lines grouped rightly, {len(scores)} Loghub samples", mine, max(drains))


def _score(labelled: str) -> list[float]:
    rows = list(csv.DictReader(labelled.splitlines()))
    messages, truth = [row["Content"] for row in rows], _groups(row["EventId"] for row in rows)
    found = _ours(_dated(messages)), _groups(_drain(messages)), _groups(_drain(messages, _MASKS))
    return [_accuracy(groups, truth) for groups in found]
