import base64

from firsthand.integrations.telemetry.sources.tempo import TRACES
from firsthand.integrations.telemetry.tables import Period
from support.exports import START, batch, calls, rows, span
from support.telemetry_stores import StandIn, load

PERIOD = Period(START, START + 64)


def tempo(seconds, lost=()):
    """A trace at each of these times. A search gives ids without their leading zeros."""

    def packed(number, size):
        return base64.b64encode(number.to_bytes(size)).decode()

    def answer(asked):
        if asked.path == "/api/search":
            start, end = (int(asked.query[key]) - START for key in ("start", "end"))
            found = [{"traceID": f"{n:x}"} for n, at in enumerate(seconds, 1) if start <= at <= end]
            return {"metrics": {}} | (
                {"traces": found[: int(asked.query["limit"])]} if found else {}
            )
        if (number := int(asked.path.removeprefix("/api/traces/"), 16)) in lost:
            return 404
        same = {"trace": packed(number, 16), "at": START + seconds[number - 1]}
        parent = span(1, spanId=packed(1, 8), kind="SPAN_KIND_CLIENT", **same)
        child = span(2, spanId=packed(2, 8), parentSpanId=packed(1, 8), **same)
        return {"batches": [batch("front", parent), batch("cart", child)]}

    return StandIn(answer)


async def test_each_trace_is_fetched_once_with_the_token_and_the_tenant(tables, monkeypatch):
    monkeypatch.setenv("TEMPO_TOKEN", "t0ken")
    with tempo([2, 61]) as server:
        await load(tables, PERIOD, 'a" } || { "', tempo={"url": server.url, "tenant": "team-a"})
    assert calls(tables) == [("front", "cart")] * 2
    assert (tables.read, tables.unread, tables.spans_capped) == (["4 spans from Tempo"], [], False)
    assert server.asked[0].query["q"] == r'{ resource.service.name = "a\" } || { \"" }'
    sent = {(a.headers["Authorization"], a.headers["X-Scope-OrgID"]) for a in server.asked}
    assert sent == {("Bearer t0ken", "team-a")}


async def test_a_full_slice_is_capped(tables):
    with tempo([1, *[63] * 2 * TRACES]) as server:
        await load(tables, PERIOD, tempo={"url": server.url})
    assert len(rows(tables, "start")) == 2 * (1 + TRACES)
    assert tables.spans_capped


async def test_a_trace_that_is_gone_does_not_stop_the_others(tables):
    with tempo([1, 1, 1], lost=[2]) as server:
        await load(tables, PERIOD, tempo={"url": server.url})
    assert (tables.read, tables.spans_capped) == (["4 spans from Tempo"], True)
