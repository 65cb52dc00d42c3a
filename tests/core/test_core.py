import itertools
from datetime import UTC, datetime, timedelta

import pytest

from firsthand import Alert, Budget, InputError, Stop, Verdict
from firsthand.core.budget import Spend
from firsthand.core.redact import join_arguments, redact
from firsthand.core.stops import decide
from firsthand.core.text import markdown, one_line, size
from firsthand.core.times import read_time
from firsthand.diagnosis.evidence import Reading, Window, grade

PASS, FAIL, UNKNOWN = Verdict


@pytest.mark.parametrize("verdict", Verdict)
def test_a_verdict_has_no_truth_value(verdict):
    with pytest.raises(TypeError, match="three values"):
        bool(verdict)


def test_no_checks_prove_nothing():
    assert Verdict.all() is UNKNOWN


def test_only_three_passes_succeed():
    for goals, rules, evidence in itertools.product(Verdict, repeat=3):
        stop = decide(goals=goals, rules=rules, evidence=evidence)
        assert (stop is Stop.SUCCEEDED) == ({goals, rules, evidence} == {PASS})
        assert (stop is Stop.FAILED) == (FAIL in (goals, rules, evidence))


@pytest.mark.parametrize(
    ("evidence", "more", "stop"),
    [
        (PASS, {"out_of_budget": True, "cancelled": True}, Stop.SUCCEEDED),
        (UNKNOWN, {"out_of_budget": True}, Stop.BUDGET_EXHAUSTED),
        (UNKNOWN, {"cancelled": True}, Stop.CANCELLED),
        (UNKNOWN, {"cancelled": True, "effect": "applied"}, Stop.UNKNOWN),
        (PASS, {"cancelled": True, "out_of_budget": True, "effect": "unknown"}, Stop.UNKNOWN),
    ],
)
def test_what_outranks_what(evidence, more, stop):
    assert decide(goals=PASS, rules=PASS, evidence=evidence, **more) is stop


def test_exit_codes_follow_the_contract():
    assert [stop.exit_code for stop in Stop] == [0, 1, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "name", ["steps", "retries", "wall_time", "tokens", "tool_cost", "same_state"]
)
def test_each_budget_may_be_reached_but_not_passed(name):
    budget = Budget(**{f"max_{name}": 3})
    assert budget.exceeded_by(Spend(**{name: 3})) is None
    assert budget.exceeded_by(Spend(**{name: 3}) + Spend(**{name: 1})) == f"max_{name}"


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([Reading("a", 100, 103)], "medium"),
        ([Reading("a", 100, 103), Reading("a", 101, 103)], "medium"),  # one counter, one interval
        ([Reading("a", 100, 103), Reading("a", 104, 106)], "high"),
        ([Reading("a", 100, 103), Reading("b", 100, 103)], "high"),
        ([Reading("a", 100, 103), Reading("b", 100, 103, reliable=False)], "medium"),
        ([Reading("a", 100, 100, reliable=False)], "low"),
        ([Reading("a", 10, 13), Reading("b", 300, 303)], "low"),  # outside the window
    ],
)
def test_confidence_is_a_rule(readings, expected):
    window = Window(start=datetime.fromtimestamp(50, UTC), end=datetime.fromtimestamp(200, UTC))
    assert grade(readings, window) == expected
    assert grade(readings, window, contradicted=True) == "conflict"


@pytest.mark.parametrize(
    "value",
    [
        "2026-01-02T03:04:05Z",
        "2026-01-02t11:04:05.000000001+08:00",
        "2026-01-02 03:04:05 UTC",
        1767323045,
        "1767323045000",
        1767323045 * 10**9,
    ],
)
def test_times_become_utc(value):
    time = read_time(value)
    assert (time, time.utcoffset()) == (datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), timedelta(0))


@pytest.mark.parametrize(
    "value", ["01/02/2026", "soon", "9" * 400, True, "9999-12-31T23:59:59-10:00"]
)
def test_an_ambiguous_time_is_refused(value):
    with pytest.raises(InputError, match="Write it like"):
        read_time(value)


@pytest.mark.parametrize(
    "text",
    [
        "password=SECRET&user=a",
        'DB_PASSWORD="a SECRET b"',
        '{"api_key": "SECRET"}',
        '{\\"token\\":\\"SECRET\\"}',
        "AWS_SECRET_ACCESS_KEY=SECRET",
        "app --db-password SECRET --port 1",
        "java -Dspring.datasource.password=SECRET -jar a.jar",
        "postgres://app:SECRET@db/orders",
        "redis://:SECRET@cache",
        "Authorization: Basic SECRET",
        "got bearer SECRETSECRET",
        "mysqldump -uroot -pSECRET shop",
        "redis-cli -a SECRET ping",
        "curl -u app:SECRET localhost",
        "ALTER USER app WITH PASSWORD 'SECRET'",
        "key sk_test_SECRETSECRET refused",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_are_redacted_once(text):
    assert "SECRET" not in redact(text).replace("AWS_SECRET", "")
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "open /etc/passwd: permission denied",
        "Failed password for app",
        "http://localhost:9090/a",
        "disk-usage-report-for-the-year",
    ],
)
def test_ordinary_text_is_not_redacted(text):
    assert redact(text) == text


def test_a_secret_argument_goes_whole():
    arguments = ["app", "--password", "two words", "--token=a b", "--port", "1"]
    assert join_arguments(arguments) == "app --password [redacted] --token=[redacted] --port 1"


def test_an_alert_is_redacted_as_it_is_made():
    alert = Alert(name="A", labels={"api_token": "x"}, annotations={"url": "https://a:pw@b"})
    assert alert.labels == {"api_token": "[redacted]"}
    assert alert.annotations == {"url": "https://a:[redacted]@b"}


def test_outside_text_stays_text():
    assert one_line("a\x1b[2J\nb\u202e") == "a?[2J b?"
    assert markdown("[x](y) <b>") == r"\[x\]\(y\) \<b\>"


def test_sizes_read_as_people_write_them():
    assert [size(n) for n in (0, 1023, 1024, 3 * 2**29)] == ["0 B", "1023 B", "1.0 KiB", "1.5 GiB"]
