"""`firsthand --help` beside the least that a program with pydantic can take."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from speed.measure import Result, Setting, agree, race, times, took


def run(setting: Setting) -> Iterator[Result]:
    ours, peer = race(
        partial(subprocess.check_output, [Path(sys.executable).with_name("firsthand"), "--help"]),
        partial(subprocess.check_output, [sys.executable, "-c", "from pydantic import BaseModel"]),
        rounds=setting.rounds(21),
    )
    agree("--help", b"diagnose" in ours.answer)
    ratio = ours.seconds / peer.seconds
    yield Result(
        "`firsthand --help`",
        took(ours.seconds),
        f"importing pydantic {took(peer.seconds)}",
        f"{times(ratio)} as long",
        "≤ 3×",
        ratio <= 3,
    )
