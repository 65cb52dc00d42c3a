"""The adapters for PetShop and Nezha, on a made-up case in each one's layout."""

import json
from datetime import UTC, datetime
from pathlib import Path

from outside import sets

T = int(datetime(2023, 1, 2, 10, tzinfo=UTC).timestamp())


def write(path, *rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def test_a_case_of_petshop(address):
    def table(name, added):
        head = [("microservice", "site", "site", "search", "search")]
        head += [("metric", *["latency", "requests"] * 2), ("statistic", *["Average", "Sum"] * 2)]
        rows = [(T + 300 * n, 0.08 + more, 600, 0.01 + more, 600) for n, more in enumerate(added)]
        write(name, *head, ("unix_timestamp", "", "", "", ""), *rows)

    table("case/metrics.csv", [0, 0, 0.1, 0.1, 0])
    table("case/normal.csv", [0, 0.001] * 10)
    write("case/graph.csv", ("", "site", "search"), ("site", 0.0, 1.0), ("search", 0.0, 0.0))
    alert = {"node": "site", "metric": "latency", "timestamp": T + 550}
    Path("case/case.json").write_text(json.dumps({"alert": alert}))
    assert sets.answer(Path("case"), "petshop", address, None)["object"] == "search"
    assert sets.answer(Path("case"), "petshop-calm", address, None)["object"] is None


def test_a_case_of_nezha(address):
    rows = [("TraceID", "SpanID", "ParentID", "PodName", "OperationName")]
    rows[0] += ("StartTimeUnixNano", "EndTimeUnixNano")
    for n, at in enumerate(range((T - 120) * 10**9, (T + 100) * 10**9, 10**9), 1):
        end, trace = at + 10**6 * (400 if at >= T * 10**9 else 10), f"{n:032x}"
        rows += [
            (trace, "a" * 16, "root", "web-5f6-abcde", "get", at, end),
            (trace, "b" * 16, "a" * 16, "web-5f6-abcde", "call", at, end),
            (trace, "c" * 16, "b" * 16, "cart-5f6-abcde", "load", at, at + 5 * 10**6),
        ]
    write("days/2023-01-02/trace/10_00_trace.csv", *rows)
    Path("case").mkdir()
    case = {"day": "2023-01-02", "starts_at": "2023-01-02T10:00:00Z"}
    Path("case/case.json").write_text(json.dumps(case))
    answer = sets.answer(Path("case"), "nezha", address, None)
    assert (answer["object"], answer["cause"]) == ("cart", "network_delay")
