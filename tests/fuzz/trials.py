"""`python -m fuzz.trials MODULE SEED CASES`. The seed and a case's number fix that case."""

import ctypes
import importlib.util
import random
import sys

from firsthand.engine import pure_python
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Clock, Wanted
from firsthand.parsers.logs.syntax import SYNTAX
from fuzz import inputs
from support.engines import filtered, flattened, grouped

_NOW = 1772442005


def _exact(data):
    """With nothing after its last byte, where `bytes` has a NUL that hides a read too far."""
    return memoryview((ctypes.c_ubyte * len(data)).from_buffer_copy(data))


def _table(chance):
    data = inputs.text(chance, chance.choice([inputs.TABLES, [chance.choice(inputs.TABLES)]]))
    plan = inputs.plan(chance, data)
    return data, plan, lambda engine, given: engine.read_table(given, plan, {"a": None})


def _log(chance):
    data = inputs.text(
        chance, chance.choice([inputs.LOGS, inputs.WRAPPED, inputs.LOGS + inputs.WRAPPED])
    )
    source = inputs.pattern(chance, data)
    pattern, cut = compile_pattern(source), data.find(b"\n", chance.randrange(len(data) + 1)) + 1
    clock = Clock(_NOW, 2026, chance.choice([0, 28800]), chance.choice(["", "", "Asia/Kolkata"]))
    window = tuple((_NOW + sign * 10 ** chance.randrange(10)) * 10**6 for sign in (-1, 1))
    wanted = Wanted(*(chance.choice([one, one, None]) for one in (window, pattern, 4)))

    def read(engine, given):
        pieces = [given[:cut], given[cut:]]
        records = filtered(engine, [given], clock, wanted)
        assert filtered(engine, pieces, clock, wanted) == records
        flat, shorter = (flattened(engine, pieces, clock, one) for one in (Wanted(), wanted))
        found = engine.find_lines(given, pattern), engine.last_stamp(given, SYNTAX, clock)
        kept = filtered(engine, [shorter], clock, wanted)
        return (
            records,
            flat,
            kept,
            found,
            engine.oddities(given),
            grouped(engine, given, clock, window),
        )

    return data, (source, clock, wanted.window, wanted.level), read


def _flood(chance):
    """Enough near misses to move the sieve on, or enough states to empty the DFA's cache."""
    data = bytes(chance.choices(b"ab\n", [20, 20, 1], k=20_000))
    source = chance.choice(["a[ab]{12}$", "".join(chance.choices("ab", k=11))])
    return data, source, lambda engine, given: engine.find_lines(given, compile_pattern(source))


def _series(chance):
    grid = inputs.doubles(chance, chance.randrange(8), ordered=True)
    many = [
        (inputs.doubles(chance, count, ordered=True), inputs.doubles(chance, count))
        for count in chance.choices(range(8), k=chance.randrange(4))
    ]
    tolerance, rise = inputs.doubles(chance, 2)

    def read(engine, _):
        try:
            rows = engine.align(many, grid, tolerance)
        except ValueError as error:
            return str(error)
        return bytes(rows), engine.onsets(rows, len(grid), rise)

    return b"", (many, grid, tolerance, rise), read


def main(module, seed, cases):
    spec = importlib.util.spec_from_file_location("_native", module)
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    for number in range(int(cases)):
        chance = random.Random(f"{seed}/{number}")
        data, given, read = chance.choices([_table, _log, _series, _flood], [33, 50, 15, 2])[0](
            chance
        )
        ours, theirs = read(native, _exact(data)), read(pure_python, data)
        assert ours == theirs, f"case {number} of {seed}\n{data=}\n{given=}\n{ours=}\n{theirs=}"
    print(f"{seed}: {cases} cases, no difference")


if __name__ == "__main__":
    main(*sys.argv[1:])
