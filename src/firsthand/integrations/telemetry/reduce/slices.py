"""Sums the visits by slice of time, which leaves few enough rows for Python."""

from collections import defaultdict
from typing import Any, NamedTuple

from firsthand.integrations.telemetry.comparison import Key
from firsthand.integrations.telemetry.tables import Tables

_MOST_OPERATIONS = 600  # the busiest. Names that hold ids would make one for each request
_MOST_STEPS = 20_000

# Where in the source a line was logged, or else its first words. Values come later, or hold digits.
_PLACE = r"[\w./-]+(?:#|\.(?:go|py|java|kt|js|ts|rs|rb|cs|cc|cpp|php):)[0-9]+"
_MESSAGE = "coalesce(try_cast(text AS JSON) ->> 'message', try_cast(text AS JSON) ->> 'msg', text)"
_WORDS = rf"""regexp_extract_all(
    regexp_replace(left({_MESSAGE}, 300), '\b[0-9a-fA-F-]*[0-9][\w-]*', '', 'g'), '\pL{{2,}}')"""
_PATTERN = f"""coalesce(
    nullif(regexp_extract(left(text, 120), '{_PLACE}'), ''), array_to_string({_WORDS}[:10], ' '))"""
_SEVERE = r"""coalesce(severe, regexp_matches(left(text, 200),
    '\b(ERROR|FATAL|SEVERE|CRITICAL|[Pp]anic|Traceback|\w*Exception)\b|(?i:level\W{1,3}error)'))"""

_PREPARE = f"""
CREATE TABLE kept AS SELECT service, name FROM visits GROUP BY ALL
    ORDER BY count(*) DESC, service, name LIMIT {_MOST_OPERATIONS};
CREATE TABLE lines AS SELECT p.service, l.time, l.span, l.text, {_PATTERN} AS pattern,
    {_SEVERE} AS severe FROM logs l JOIN processes p ON p.id = l.origin;
-- The visits whose log lines would be here, had they any. Exports and samples have holes.
CREATE TABLE visit_lines AS SELECT coalesce(o.visit, l.span) AS visit, l.pattern, l.severe, l.text
    FROM lines l LEFT JOIN owners o ON o.id = l.span WHERE l.span IS NOT NULL;
CREATE TABLE logged AS SELECT id FROM visits WHERE EXISTS (FROM visit_lines) AND if($capped,
    id IN (SELECT visit FROM visit_lines),
    start // 2000000000 IN (SELECT time // 2000000000 FROM lines));
"""
_OPERATIONS = """
SELECT service, name, slice(start), count(*), count(*) FILTER (is_root),
    sum(total), sum(total * total), sum(own), sum(own * own),
    count(*) FILTER (failed), count(*) FILTER (began), max(error) FILTER (began),
    count(*) FILTER (id IN (FROM logged)), any_value(system)
FROM visits SEMI JOIN kept USING (service, name) GROUP BY ALL
"""
_CALLS = """
SELECT from_service, from_name, service, name, slice(from_start), count(*), count(DISTINCT caller),
    count(*) FILTER (is_last),
    sum(wait / 1e6), sum((wait / 1e6) ^ 2), sum(inside / 1e6), sum((inside / 1e6) ^ 2),
    sum(gap / 1e6), sum((gap / 1e6) ^ 2),
    count(*) FILTER (from_failed AND failed), count(*) FILTER (from_failed AND lost),
    max(error) FILTER (lost)
FROM waits w SEMI JOIN kept k ON (k.service, k.name) = (w.from_service, w.from_name)
WHERE w.name = '' OR (w.service, w.name) IN (SELECT (service, name) FROM kept) GROUP BY ALL
"""
_STEPS = f"""
WITH steps AS (
    SELECT o.visit, s.name AS step, false AS is_log, false AS severe, s.name AS example
    FROM owners o JOIN linked s USING (id) WHERE s.peer IS NULL
    UNION ALL
    SELECT visit, pattern, true, severe, text FROM visit_lines WHERE visit IN (FROM logged)
), counted AS (
    SELECT v.service, v.name, step, is_log, slice(v.start) AS slice, count(DISTINCT v.id) AS many,
        bool_or(severe), min(left(example, 300))
    FROM steps JOIN visits v ON v.id = visit SEMI JOIN kept USING (service, name) GROUP BY ALL
)
FROM counted QUALIFY sum(many) OVER (PARTITION BY service, name, step) > 2
ORDER BY many DESC LIMIT {_MOST_STEPS * 5}
"""
_VARIANTS = """
SELECT v.service, p.instance, p.version, slice(start), count(*), sum(own + gap),
    count(*) FILTER (began), min(start) / 1e9
FROM visits v JOIN processes p ON p.id = v.origin GROUP BY ALL
"""
_PATTERNS = f"""
SELECT service, pattern, slice(time), count(*) AS many, bool_or(severe), min(left(text, 300))
FROM lines GROUP BY ALL ORDER BY many DESC LIMIT {_MOST_STEPS}
"""


class Grid(NamedTuple):
    """Slice 0 begins at `zero`. In Unix seconds."""

    zero: float
    step: float

    def time(self, index: int) -> float:
        return self.zero + index * self.step


class Visits(NamedTuple):
    requests: int
    roots: int
    total: float
    total_squares: float
    own: float
    own_squares: float
    failed: int
    began: int
    error: str | None
    logged: int
    system: str | None


class Calls(NamedTuple):
    calls: int
    callers: int
    last: int  # of those, the ones that call nothing afterwards
    wait: float
    wait_squares: float
    inside: float
    inside_squares: float
    gap: float
    gap_squares: float
    passed: int
    lost: int
    error: str | None


class Seen(NamedTuple):
    """A step, or a log pattern."""

    times: int
    severe: bool
    example: str


class Share(NamedTuple):
    """A variant's."""

    requests: int
    ms: float
    failed: int
    first: float


class Sums(NamedTuple):
    """Each value is by the slice's index."""

    operations: dict[Key, dict[int, Visits]]
    calls: dict[tuple[Key, Key], dict[int, Calls]]
    steps: dict[tuple[Key, str, bool], dict[int, Seen]]
    variants: dict[tuple[str, str | None, str | None], dict[int, Share]]
    patterns: dict[tuple[str, str], dict[int, Seen]]


def read(tables: Tables, grid: Grid) -> Sums:
    db = tables.db
    db.execute(f"CREATE MACRO slice(ns) AS floor((ns / 1e9 - {grid.zero:f}) / {grid.step:f})::INT")
    db.execute(_PREPARE.replace("$capped", str(tables.logs_capped)))
    sums = Sums(*(defaultdict[Any, Any](dict) for _ in Sums._fields))
    for service, name, index, *row in db.execute(_OPERATIONS).fetchall():
        sums.operations[Key(service, name)][index] = Visits(*row)
    for caller, own_name, callee, name, index, *row in db.execute(_CALLS).fetchall():
        sums.calls[Key(caller, own_name), Key(callee, name)][index] = Calls(*row)
    for service, name, step, is_log, index, *row in db.execute(_STEPS).fetchall():
        sums.steps[Key(service, name), step, is_log][index] = Seen(*row)
    for service, instance, version, index, *row in db.execute(_VARIANTS).fetchall():
        sums.variants[service, instance, version][index] = Share(*row)
    for service, pattern, index, *row in db.execute(_PATTERNS).fetchall():
        sums.patterns[service, pattern][index] = Seen(*row)
    if len(sums.operations) == _MOST_OPERATIONS:
        tables.unread.append(f"only the {_MOST_OPERATIONS} busiest operations were compared")
    return sums


def moved(sums: Sums, by: int) -> Sums:
    """With `by` added to each index."""

    def move(table: Any) -> Any:
        return {key: {i + by: row for i, row in rows.items()} for key, rows in table.items()}

    return Sums(*map(move, sums))


def joined(sums: Sums, more: Sums) -> Sums:
    """Their slices must have different indexes."""

    def join(one: Any, other: Any) -> Any:
        return {key: one.get(key, {}) | other.get(key, {}) for key in one | other}

    return Sums(*map(join, sums, more))
