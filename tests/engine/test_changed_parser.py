"""A Python whose private `re._parser` is gone or changed costs only speed."""

import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firsthand import InputError
from firsthand.engine import _native as native
from firsthand.engine import patterns, pure_python
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Clock, Wanted
from support.engines import filtered

REAL = re._parser
LOG = (
    b"2026-03-02T09:00:00Z ERROR disk full\n  at write()\n\n \t\n"
    b"2026-03-02T09:00:05Z info caf\xe9 served 200\n  at read()\n2026-03-02T09:00:09Z Error 5003"
)
PATTERNS = [r"(?i)\berror\b", r"^\s+at \w+", r"[^a-z ]\d{2,3}$", "full|served", "x*", r"caf\xe9"]


def rewriting(change):
    """A parser that gives each top-level node through `change`."""

    def parse(source):
        tree = REAL.parse(source)
        tree.data = [change(kind, value) for kind, value in tree.data]
        return tree

    return SimpleNamespace(parse=parse, MAXREPEAT=REAL.MAXREPEAT)


def replacing(opcode, new):
    return rewriting(lambda kind, value: new(kind, value) if kind is opcode else (kind, value))


NEW = SimpleNamespace(name="NEW")
PARSERS = {
    "missing": None,
    "empty": SimpleNamespace(),
    "constant renamed": SimpleNamespace(parse=REAL.parse),
    "other arguments": SimpleNamespace(parse=lambda source, flags: None),
    "a plain list": SimpleNamespace(parse=lambda source: list(REAL.parse(source))),
    "numbers for opcodes": rewriting(lambda kind, value: (int(kind), value)),
    "unknown opcode": replacing(REAL.MAX_REPEAT, lambda kind, value: (NEW, value)),
    "unknown anchor": replacing(REAL.AT, lambda kind, value: (kind, NEW)),
    "longer nodes": rewriting(lambda kind, value: (kind, value, None)),
    "flags swapped": replacing(REAL.SUBPATTERN, lambda k, v: (k, (v[0], v[2], v[1], v[3]))),
    "repeats end early": replacing(REAL.MAX_REPEAT, lambda k, v: (k, (v[0], v[0], v[2]))),
    "a new opcode for 'f'": replacing(REAL.LITERAL, lambda k, v: (NEW if v == 102 else k, v)),
}


@contextmanager
def python_with(parser):
    def forget():
        for cached in (compile_pattern, patterns._parser_is_as_expected, patterns._warn_once):
            cached.cache_clear()

    forget()
    try:
        with patch.dict(sys.modules, {"re._parser": parser}):
            yield
    finally:
        forget()


def answers(engine):
    clock, found = Clock(1772442100, 2026, 0), []
    window = (1772442005 * 10**6, 1772442100 * 10**6)
    for pattern in map(compile_pattern, PATTERNS):
        found += [
            engine.find_lines(memoryview(LOG), pattern),
            filtered(engine, [LOG], clock, Wanted(None, pattern)),
            filtered(engine, LOG.splitlines(keepends=True), clock, Wanted(window, pattern)),
        ]
    return found


def test_this_python_has_the_parser_that_is_expected(caplog):
    with python_with(REAL):
        assert all(compile_pattern(pattern).steps for pattern in PATTERNS)
    assert not caplog.records


@pytest.mark.parametrize("engine", [native, pure_python])
@pytest.mark.parametrize("parser", PARSERS)
def test_the_results_are_the_same_with_one_warning(parser, engine, caplog):
    expected = answers(engine)
    with python_with(PARSERS[parser]):
        assert answers(engine) == expected and all(expected)
    assert caplog.text.count("matched with `re`") == 1


def refusal(pattern):
    try:
        compile_pattern(pattern)
    except InputError as error:
        return str(error)
    return None


REFUSED = [r"(a)\1", "(?P<n>a)(?P=n)", "(?=a)", "(?<!a)b", "(?>a)", "a++", "a{2}+", "(a)?(?(1)b)"]
REFUSED += ["(", "[a", "a**", "a{9999}", "(a{100}){100}", "a{0,3000}", "((){5000}){5000}"]
REFUSED += ["(((?:){999}){999}){999}", "((a{0}){5000}){5000}", "(?x: a )#(?=b)", "a{4999}"]
ACCEPTED = [r"\(?=a\)", "[(?=]", r"\\1", r"[\1]", r"\101", r"\++", "[]+]+", "a{}+", "(?#(?=)a"]
ACCEPTED += ["(?x) a # (?=b)", "(?x: # a++ \n b)", "a{4998}", r"\x41{4998}", "(a|b|c){4000}"]


@pytest.mark.parametrize("pattern", REFUSED + ACCEPTED)
def test_the_same_patterns_are_refused_in_the_same_words(pattern):
    expected = refusal(pattern)
    with python_with(None):
        assert refusal(pattern) == expected
    assert bool(expected) == (pattern in REFUSED)


PARTS = [
    *[
        r"a",
        r"b",
        r"\\",
        r"\1",
        r"[",
        r"]",
        r"^",
        r"(",
        r")",
        r"(?:",
        r"(?=",
        r"(?x:",
        r"|",
        r"*",
        r"+",
        r"?",
        r"{70}",
        r"{,70}",
        r"{2,}",
        r"#",
        r"\b",
    ],
    " ",
    "\n",
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(st.lists(st.sampled_from(PARTS), max_size=9).map("".join))
def test_no_pattern_that_has_an_nfa_is_refused_without_one(pattern):
    if not refusal(pattern):
        with python_with(None):
            assert not refusal(pattern)


def test_a_command_imports_and_filters_with_no_parser(tmp_path):
    (tmp_path / "app.log").write_bytes(LOG)
    start = "import re, runpy, sys; {}runpy.run_module('firsthand', run_name='__main__')"
    command = ["parse", "log", "app.log", "--match", "(?i)error", "--json"]
    usual, broken = (
        subprocess.run([sys.executable, "-c", start.format(change), *command], capture_output=True)
        for change in ("", "sys.modules['re._parser'] = None; ")
    )
    assert broken.stdout == usual.stdout and b"disk full" in broken.stdout, broken.stderr
    assert broken.stderr.count(b"matched with `re`") == 1 and not usual.stderr
