import base64
import gzip
import json

import pytest

from firsthand.hosts.host import Unavailable
from firsthand.integrations.telemetry.sources import files
from firsthand.integrations.telemetry.tables import CLIENT, SERVER, Period
from support.exports import START, TRACE, attributes, batch, calls, logs, rows, span, traces

NS = START * 10**9
TWO = traces(batch("front", span(1, kind=CLIENT)), batch("cart", span(2, 1)))
LINE = json.dumps(TWO)


@pytest.fixture
def load(tables, tmp_path):
    def write_and_load(*documents, period=None):
        (tmp_path / "export.json").write_text("".join(f"{json.dumps(d)}\n" for d in documents))
        files.load(tables, [str(tmp_path)], period)

    return write_and_load


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", f"{LINE}\n\n".encode()),
        ("a.json.gz", gzip.compress(LINE.encode())),
        ("notepad [1].JSON", json.dumps(TWO, indent=2).replace("\n", "\r\n").encode("utf-8-sig")),
        ("floats.json", LINE.replace('"kind": 2', '"kind": 2.0').encode()),
        ("list.json", f"[{LINE}]".encode()),
        ("old.json", LINE.replace("scopeSpans", "instrumentationLibrarySpans").encode()),
        ("tempo.json", LINE.replace("resourceSpans", "batches").encode()),
        ("tempo2.json", json.dumps({"trace": TWO}).encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_way_to_save_traces_gives_the_same_rows(tables, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    files.load(tables, [str(tmp_path)], None)
    assert rows(tables, "service, kind, start, finish - start, failed, parent IS NULL") == [
        ("cart", SERVER, NS, 250_000_000, False, False),
        ("front", CLIENT, NS, 250_000_000, False, True),
    ]
    assert calls(tables) == [("front", "cart")]
    assert (tables.read, tables.unread) == ([f"2 spans from {name}"], [])


def test_protobuf_spellings_join_with_those_of_otlp(tables, load):
    def packed(digits):
        return base64.b64encode(bytes.fromhex(digits)).decode()

    child = span(2, trace=packed(TRACE), kind="SPAN_KIND_CLIENT", startTimeUnixNano=NS + 1)
    child |= {"parentSpanId": packed(f"{171:016x}"), "status": {"code": "STATUS_CODE_ERROR"}}
    load(traces(batch("front", span(171, trace=TRACE.upper())), batch("cart", child)))
    assert calls(tables) == [("front", "cart")]
    assert rows(tables, "service, kind, start, failed")[0] == ("cart", CLIENT, NS + 1, True)


def test_a_folder_of_mixed_formats_gives_each_span_once(tables, load, tmp_path):
    old = json.dumps(traces(batch("old", span(3)))).replace("scope", "instrumentationLibrary")
    (tmp_path / "[old].json").write_text(f"{old}\n{json.dumps(traces(batch('new', span(4))))}")
    load(TWO, {"batches": [batch("tempo", span(5))]})
    assert rows(tables, "service") == [("cart",), ("front",), ("new",), ("old",), ("tempo",)]


def test_origins(tables, load):
    pod = {"k8s.pod.name": "cart-1", "k8s.namespace.name": "shop", "k8s.node.name": "node-1"}
    load(
        traces(
            batch("a", span(1), tags={**pod, "k8s.deployment.name": "cart", "service.version": 2}),
            batch("b", span(2), tags={**pod, "service.instance.id": "one"}),
            batch("c", span(3), tags={"host.name": "web-1"}),
        )
    )
    assert rows(tables, "service, instance, version, host, namespace, workload") == [
        ("a", "cart-1", "2", "node-1", "shop", "Deployment/cart"),
        ("b", "one", None, "node-1", "shop", "Pod/cart-1"),
        ("c", "web-1", None, "web-1", None, None),
    ]


def test_failures_routes_and_peers_in_old_and_new_conventions(tables, load):
    raised = [{"attributes": attributes({"exception.message": "no stock"})}]
    cases = [
        ({"status": {"code": 2, "message": "boom"}}, ("work", True, "boom", None, None)),
        ({"status": {"code": 2}, "events": raised}, ("work", True, "no stock", None, None)),
        ({"status": {"code": 2.0}}, ("work", True, None, None, None)),
        ({"events": raised}, ("work", False, None, None, None)),
        ({"tags": {"http.status_code": 503}}, ("work", True, None, None, None)),
        ({"tags": {"http.response.status_code": 404}}, ("work", False, None, None, None)),
        (
            {"tags": {"http.response.status_code": 500}, "status": {"code": 1}},
            ("work", False, None, None, None),
        ),
        (
            {"name": "GET", "tags": {"http.route": "/cart", "server.address": "itself"}},
            ("GET /cart", False, None, None, None),
        ),
        (
            {"kind": CLIENT, "tags": {"peer.service": "cart", "server.address": "10.0.0.1"}},
            ("work", False, None, "cart", None),
        ),
        (
            {
                "kind": CLIENT,
                "tags": {"net.peer.name": "db", "net.peer.port": 1, "db.system": "h2"},
            },
            ("work", False, None, "db:1", "h2"),
        ),
        (
            {"kind": CLIENT, "tags": {"url.full": "http://me:secret@cart:80/a@b"}},
            ("work", False, None, "cart:80", None),
        ),
    ]
    load(traces(batch("a", *(span(n, at=START + n, **c[0]) for n, c in enumerate(cases, 1)))))
    found = rows(tables, "start, name, failed, error, peer, system")
    assert [row[1:] for row in found] == [expected for _, expected in cases]


def test_jaegers_download(tables, load):
    def one(number, process, tags, **more):
        tags = [{"key": key, "value": value} for key, value in tags.items()]
        times = {"startTime": START * 10**6, "duration": 5}
        return (
            {"traceID": "ab", "spanID": number, "processID": process, "tags": tags} | times | more
        )

    parent = [{"refType": "CHILD_OF", "traceID": "ab", "spanID": "01"}]
    raised = [{"fields": [{"key": "exception.message", "value": "no stock"}]}]
    spans = [
        one("1", "p1", {"span.kind": "client", "http.status_code": 502, "peer.service": "cart"}),
        one("2", "p2", {"span.kind": "server", "error": True}, references=parent, logs=raised),
        one("3", "lost", {}),
    ]
    processes = {
        "p1": {"serviceName": "front", "tags": None},
        "p2": {"serviceName": "cart", "tags": [{"key": "service.version", "value": "2"}]},
    }
    load({"data": [{"spans": spans, "processes": processes}], "errors": None})
    assert rows(tables, "service, version, kind, finish, failed, error, peer") == [
        ("cart", "2", SERVER, NS + 5000, True, "no stock", None),
        ("front", None, CLIENT, NS + 5000, True, None, "cart"),
    ]
    assert calls(tables) == [("front", "cart")]
    assert tables.unread == ["1 records from export.json lack an id or a valid time"]


def test_logs_in_the_same_file_as_traces(tables, load):
    def line(text, **more):
        return {"timeUnixNano": str(NS), "body": {"stringValue": text}, **more}

    records = [
        line("a", severityNumber=17, traceId=TRACE, spanId=f"{2:016x}"),
        line("b", severityNumber="SEVERITY_NUMBER_WARN", traceId="", spanId=""),
        line("c", severityText="Fatal"),
        line("d", timeUnixNano="0", observedTimeUnixNano=NS),
        line("", body={"kvlistValue": {"values": attributes({"event": "paid", "cents": 5})}}),
    ]
    load(TWO, logs("cart", *records))
    assert rows(tables, "text, severe, time, span IN (SELECT id FROM spans)", "logs") == [
        ("a", True, NS, True),
        ("b", False, NS, None),
        ("c", True, NS, None),
        ("d", None, NS, None),
        ("event=paid cents=5", None, NS, None),
    ]


def test_only_the_period_is_kept_and_what_is_unusable_is_said(tables, load, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    spans = [span(1), span(2, at=START + 100), span(3, spanId=""), span(4, endTimeUnixNano="0")]
    load(traces(batch("a", *spans)), {"resourceMetrics": []}, period=Period(START - 5, START + 5))
    assert rows(tables, "start") == [(NS,)]
    assert tables.unread == [
        f"in {tmp_path}, what is not named .json or .jsonl is unread (notes.txt)",
        "2 records from export.json lack an id or a valid time",
        "1 documents in export.json hold no spans or logs",
    ]


def test_an_export_from_another_time_is_said(tables, load):
    load(TWO, period=Period(5, 10))
    assert tables.unread == [
        "all that is in export.json is from before or after the alert's period"
    ]


def test_metrics(tables, tmp_path):
    saved = {"start": START, "step": 60, "services": {"cart": {"latency": [1, None]}}}
    (tmp_path / "day.metrics.json").write_text(json.dumps(saved), encoding="utf-8-sig")
    files.load(tables, [str(tmp_path), str(tmp_path / "day.metrics.json")], None)
    assert [one.services for one in tables.metrics] == [saved["services"]]


def test_one_large_document(tables, load):
    load(traces(batch("a", span(1, tags={"padding": "x" * 40 * 2**20}))))
    assert rows(tables, "service") == [("a",)]


@pytest.mark.parametrize(
    ("name", "data", "fix"),
    [
        ("cut.json", f"{LINE}\n{LINE[:90]}".encode(), "cut short"),
        ("cut.json.gz", gzip.compress(f"{LINE}\n".encode() * 99)[:-40], "cut short|must hold"),
        ("wide.json", LINE.encode("utf-16"), "save it as UTF-8"),
        ("page.json", b"<html>Sign in</html>", "must hold OTLP JSON"),
        ("time.json", LINE.replace(str(NS), "noon").encode(), "noon.*must hold"),
        ("empty.json", b"", "no spans or logs.*give OTLP JSON"),
        ("metrics.json", b'{"start": 1, "step": 0}', "wrong at step"),
        ("missing.json", None, "No such file.*check its path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_fix(tables, tmp_path, name, data, fix):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(Unavailable, match=fix) as raised:
        files.load(tables, [str(tmp_path / name)], None)
    assert name in str(raised.value)


def test_too_much_is_refused_before_it_is_read(tables, tmp_path):
    with (tmp_path / "sparse.json").open("wb") as file:
        file.truncate(files.MOST_BYTES + 1)
    with pytest.raises(Unavailable, match=r"the limit is 8\.0 GiB"):
        files.load(tables, [str(tmp_path)], None)
