import time

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from firsthand import Settings
from firsthand.integrations.telemetry import doctor
from firsthand.integrations.telemetry.sources.jaeger import TRACES
from firsthand.integrations.telemetry.tables import CLIENT, SERVER, Period
from support.cli import wait_for
from support.exports import calls, rows
from support.faults import Lab
from support.jaeger_exporter import JaegerExporter
from support.servers import get
from support.stack.jaeger import Jaeger
from support.telemetry_stores import load

START = int(time.time()) - 4000
HOUR = Period(START, START + 3600)
FRONT = "front & co"


@pytest.fixture(scope="module")
def jaeger():
    """One trace from the front to the cart, and a busy service with a burst at the hour's end."""
    with Lab() as lab:
        server, providers = Jaeger(lab), {}
        for name in (FRONT, "cart", "busy", "last"):
            resource = {"service.name": name, "service.version": "2", "host.name": "web-1"}
            providers[name] = TracerProvider(resource=Resource(resource), shutdown_on_exit=False)
            providers[name].add_span_processor(BatchSpanProcessor(JaegerExporter(server.collector)))

        def span(service, second, kind=SpanKind.SERVER, parent=None, error=None, **tags):
            at, context = (START + second) * 10**9, parent and set_span_in_context(parent)
            one = providers[service].get_tracer("").start_span("GET", context, kind, tags, None, at)
            if error:
                one.record_exception(error)
                one.set_status(StatusCode.ERROR)
            one.end(at + 10**6)
            return one

        peer = {"server.address": "cart", "server.port": 80}
        call = span(FRONT, 5, SpanKind.CLIENT, **peer)
        span("cart", 5, parent=call, error=ValueError("no stock"), **{"http.route": "/cart"})
        for second in [*range(0, 3400, 100), *[3590] * 3 * TRACES]:
            span("busy", second)
        span("last", 0)
        for provider in providers.values():
            provider.shutdown()
        wait_for(lambda: "last" in get(f"{server.url}/api/services"))
        yield {"url": server.url}


async def test_a_trace_comes_with_all_its_services(tables, jaeger):
    await load(tables, HOUR, FRONT, jaeger=jaeger)
    assert rows(tables, "service, version, host, name, kind, failed, error, peer") == [
        ("cart", "2", "web-1", "GET /cart", SERVER, True, "no stock", None),
        (FRONT, "2", "web-1", "GET", CLIENT, False, None, "cart:80"),
    ]
    assert calls(tables) == [(FRONT, "cart")]
    assert (tables.read, tables.unread) == (["2 spans from Jaeger"], [])
    assert not tables.spans_capped


async def test_a_burst_does_not_crowd_out_the_baseline(tables, jaeger):
    await load(tables, HOUR, "busy", jaeger=jaeger)
    seconds = [second for (second,) in rows(tables, f"start // 1000000000 - {START}")]
    assert seconds == [*range(0, 3400, 100), *[3590] * TRACES]
    assert tables.spans_capped


async def test_a_service_with_no_traces_is_said(tables, jaeger):
    await load(tables, HOUR, "nobody", jaeger=jaeger)
    assert tables.unread == ["Jaeger has nothing of nobody in this period"]


async def test_doctor(jaeger):
    [row] = await doctor.check(Settings(telemetry={"jaeger": jaeger}))
    assert row == ("telemetry.jaeger", "ok", "it has data of 4 service(s)")
    [row] = await doctor.check(Settings(telemetry={"jaeger": {"url": f"{jaeger['url']}/search"}}))
    assert row.status == "failed"
    assert row.detail == "its answer is not that of Jaeger; check telemetry.jaeger and JAEGER_TOKEN"
