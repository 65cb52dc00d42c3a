"""Which alerts are about a service's requests."""

import pytest

from firsthand import Alert, Settings
from firsthand.diagnosis.routing import route_alert

EXPORTER = {"job": "collector", "instance": "10.0.0.7:8889"}


def routed(name, expression=None, settings=None, **labels):
    alert = Alert(name=name, expression=expression, labels=EXPORTER | labels)
    found = route_alert(alert, Settings(**{"telemetry": {}} if settings is None else settings))
    return found.kind, found.target and found.target.id


@pytest.mark.parametrize(
    ("expression", "labels"),
    [
        ("rate(http_server_request_duration_seconds_sum[5m]) > 1", {"job": "shop/cart"}),
        ("rate(traces_service_graph_request_failed_total[5m]) > 1", {"server": "cart"}),
        ("rate(istio_requests_total[5m]) > 1", {"destination_workload": "cart", "service": "x"}),
        ("rate(grpc_server_handled_total[5m]) > 1", {"service": "cart"}),
        ("slo:sli_error:ratio_rate5m > 0.1", {"service": "cart"}),
        (None, {"service_name": "cart"}),
    ],
)
def test_an_alert_about_requests_reaches_its_service(expression, labels):
    assert routed("HighLatency", expression, **labels) == ("service_degraded", "cart")


@pytest.mark.parametrize(
    ("name", "expression"),
    [
        ("HighLatency", "rate(node_disk_read_time_seconds_total[5m]) > 1"),
        ("DiskLatencyHigh", None),
        ("HostNetworkErrors", None),
        ("RedisErrors", None),
        ("PostgresqlSlowQueries", None),
        ("KubeAPIErrorBudgetBurn", "apiserver_request:burnrate1h > 0.1"),
        ("OrderVolumeLow", "rate(orders_total[5m]) < 1"),
    ],
)
def test_others_are_left_alone(name, expression):
    assert routed(name, expression, service="cart")[0] != "service_degraded"


def test_without_its_table_it_claims_nothing():
    assert routed("HighLatency", settings={}, service="cart")[0] != "service_degraded"
