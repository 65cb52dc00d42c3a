import threading
from itertools import pairwise

import pytest

from firsthand import Settings
from firsthand.integrations.telemetry import doctor
from firsthand.integrations.telemetry.sources.client import slices
from firsthand.integrations.telemetry.tables import Period
from support.exports import START, TRACE, batch, span
from support.telemetry_stores import StandIn, load

PERIOD = Period(START, START + 64)
STORES = ("jaeger", "tempo", "loki", "elasticsearch")


def one_trace(asked):
    trace = {"batches": [batch("front", span(1))]}
    return {"traces": [{"traceID": TRACE}]} if "q" in asked.query else trace


@pytest.mark.parametrize("seconds", [5, 61, 3600])
def test_slices_cover_the_period_once(seconds):
    found = sorted(slices(Period(100.5, 100 + seconds)))
    assert (found[0][0], found[-1][1]) == (100, 100 + seconds)
    assert all(start < end == then for (start, end), (then, _) in pairwise(found))


def test_the_first_slices_are_spread_from_the_latest_on():
    assert [end for _, end in slices(Period(0, 64))[:4]] == [64, 32, 48, 16]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(401, "it answered 401"), ("<html>", "is not that of"), ({"a": 1}, "is not that of")],
)
async def test_stores_that_fail_are_said_and_the_others_go_on(tables, answer, reason):
    with StandIn(lambda _: answer) as bad, StandIn(one_trace) as good:
        urls = {name: {"url": bad.url} for name in STORES} | {"tempo": {"url": good.url}}
        await load(tables, PERIOD, prometheus=bad.url, **urls)
    assert tables.read == ["1 spans from Tempo"]
    names = [line.split()[0] for line in tables.unread]
    assert names == ["Prometheus", "Jaeger", "Loki", "Elasticsearch"]
    assert [line for line in tables.unread if reason not in line or "; check " not in line] == []
    assert len(bad.asked) <= 13  # a store that refuses is not asked for every slice


async def test_what_came_before_the_time_limit_is_kept(tables):
    over = threading.Event()

    def answer(asked):
        if asked.query.get("start") == str(START):
            over.wait(30)
        return one_trace(asked)

    with StandIn(answer) as server:
        await load(tables, PERIOD, tempo={"url": server.url}, timeout_seconds=2)
        over.set()
    assert (tables.read, tables.spans_capped) == (["1 spans from Tempo"], True)
    assert tables.unread[0].startswith("Tempo was read only in part: ")


async def test_a_token_file_that_is_missing_is_said(tables, monkeypatch, tmp_path):
    monkeypatch.setenv("LOKI_TOKEN_FILE", str(tmp_path / "missing"))
    with StandIn(one_trace) as server:
        await load(tables, PERIOD, loki={"url": server.url})
    assert "LOKI_TOKEN_FILE: can't read" in tables.unread[0]


async def test_doctor_has_a_row_for_each_store():
    answers = {
        "/api/services": 403,
        "/api/search/tag/service.name/values": {"tagValues": ["front", "cart"]},
        "/loki/api/v1/label/service_name/values": {"status": "success"},
        "/logs/_search": {"hits": {"hits": [{"_source": {"service.name": "a"}, "sort": [1]}]}},
    }
    with StandIn(lambda asked: answers[asked.path]) as server:
        table = {name: {"url": server.url} for name in STORES}
        table["elasticsearch"]["index"] = "logs"
        found = await doctor.check(Settings(telemetry=table))
    assert [(row.name, row.status) for row in found] == [
        ("telemetry.jaeger", "failed"),
        ("telemetry.tempo", "ok"),
        ("telemetry.loki", "limited"),
        ("telemetry.elasticsearch", "ok"),
    ]


async def test_doctor_with_no_store(tmp_path):
    assert await doctor.check(Settings()) == []
    for table, status in [
        ({}, "limited"),
        ({"files": [str(tmp_path)]}, "ok"),
        ({"files": [str(tmp_path / "missing")]}, "failed"),
    ]:
        assert [row.status for row in await doctor.check(Settings(telemetry=table))] == [status]
