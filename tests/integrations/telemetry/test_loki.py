import json
import re

from firsthand.integrations.telemetry.sources.log_lines import LINES
from firsthand.integrations.telemetry.tables import Period
from support.exports import START, TRACE, batch, rows, span
from support.telemetry_stores import StandIn, load

PERIOD = Period(START, START + 64)


def loki(lines):
    """`lines` are (second, labels, text)."""

    def answer(asked):
        label, pattern = re.fullmatch(r"{(\w+)=~(.*)}", asked.query["query"]).groups()
        streams = [
            {"stream": labels, "values": [[str(at), text]]}
            for second, labels, text in lines
            for at in [(START + second) * 10**9]
            if int(asked.query["start"]) <= at < int(asked.query["end"])
            and re.fullmatch(json.loads(pattern), labels.get(label, ""))
        ]
        result = streams[: int(asked.query["limit"])]
        return {"status": "success", "data": {"resultType": "streams", "result": result}}

    return StandIn(answer)


async def test_it_reads_the_logs_of_the_services_in_the_traces_and_in_the_config(tables):
    def tempo(asked):
        trace = {"batches": [batch("front", span(1)), batch("cart.v2", span(2, 1))]}
        return {"traces": [{"traceID": TRACE}]} if "q" in asked.query else trace

    in_span = {"trace_id": TRACE, "span_id": f"{2:016x}", "severity_text": "ERROR"}
    lines = [
        (0, {"service_name": "cart.v2", "k8s_pod_name": "cart-1", **in_span}, "no stock"),
        (9, {"service_name": "cart-v2"}, "of another service"),
        (10, {"service_name": "front", "pod": "front-1", "detected_level": "unknown"}, "hi \ud83d"),
        (63, {"service_name": "mailer", "level": "info"}, "sent"),
    ]
    with StandIn(tempo) as traces, loki(lines) as logs:
        urls = {"tempo": {"url": traces.url}, "loki": {"url": logs.url}}
        await load(tables, PERIOD, calls={"cart.v2": ["mailer"]}, **urls)
    assert rows(
        tables, "service, instance, text, severe, span IN (SELECT id FROM spans)", "logs"
    ) == [
        ("cart.v2", "cart-1", "no stock", True, True),
        ("front", "front-1", "hi ?", None, None),
        ("mailer", None, "sent", False, None),
    ]
    assert (tables.unread, tables.logs_capped) == ([], False)


async def test_a_flood_does_not_crowd_out_the_baseline(tables):
    lines = [(1, {"app": "front"}, "calm"), *[(63, {"app": "front"}, "flood")] * 2 * LINES]
    with loki(lines) as server:
        await load(tables, PERIOD, loki={"url": server.url, "service_label": "app"})
    assert rows(tables, "text", "logs") == [("calm",), *[("flood",)] * LINES]
    assert tables.logs_capped
