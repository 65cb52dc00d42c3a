from firsthand.integrations.telemetry.tables import Period
from support.exports import START, TRACE, rows
from support.telemetry_stores import StandIn, load

PERIOD = Period(START, START + 64)
SPAN = "00000000000000ab"
# As Filebeat writes them, and the collector's exporters for Elasticsearch and for OpenSearch.
DOCUMENTS = [
    {
        "message": "a",
        "log.level": "error",
        "service": {"name": "front", "version": "1"},
        "trace": {"id": TRACE},
        "span": {"id": SPAN},
    },
    {
        "body": {"text": "b"},
        "severity_text": "INFO",
        "resource": {"attributes": {"service.name": "front", "service.version": "2"}},
        "trace_id": TRACE,
        "span_id": SPAN,
    },
    {
        "body": "c",
        "severity": {"text": "FATAL"},
        "resource": {"service.name": "front", "service.version": "3"},
    },
    {"message": "a field that is split into words matches too", "service.name": "front-end"},
]


def elasticsearch(documents, failed_shards=0):
    def answer(asked):
        times, at = asked.body["query"]["bool"]["filter"][0]["range"]["@timestamp"], START * 1000
        hits = [{"_source": d, "sort": [at]} for d in documents if times["gte"] <= at < times["lt"]]
        return {"timed_out": False, "_shards": {"failed": failed_shards}, "hits": {"hits": hits}}

    return StandIn(answer)


async def test_each_common_layout(tables, monkeypatch):
    monkeypatch.setenv("ELASTICSEARCH_API_KEY", "k3y")
    with elasticsearch(DOCUMENTS) as server:
        await load(tables, PERIOD, elasticsearch={"url": server.url})
    assert rows(tables, f"text, version, severe, span = span_id('{TRACE}', '{SPAN}')", "logs") == [
        ("a", "1", True, True),
        ("b", "2", False, True),
        ("c", "3", True, None),
    ]
    assert server.asked[0].headers["Authorization"] == "ApiKey k3y"
    assert (tables.unread, tables.logs_capped) == ([], False)


async def test_another_index_and_field_and_a_shard_that_failed(tables):
    document = {"log": "a", "kubernetes": {"labels": {"app": "front"}, "pod_name": "front-1"}}
    with elasticsearch([document], failed_shards=1) as server:
        where = {"index": "fluent-*/_doc", "service_field": "kubernetes.labels.app"}
        await load(tables, PERIOD, elasticsearch={"url": server.url, **where})
    assert rows(tables, "service, instance, text", "logs") == [("front", "front-1", "a")]
    assert server.asked[0].path == "/fluent-*%2F_doc/_search"
    assert tables.logs_capped
