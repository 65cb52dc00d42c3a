import tomllib

import pytest

from firsthand import Alert, InputError, Settings
from firsthand.diagnosis.routing import route_alert

SETTINGS = Settings(
    **tomllib.loads("""
    services.shop.url = "https://shop.example.com/health"
    postgres.main.dsn = "postgresql://monitor@db-1/shop"
    postgres.reports.dsn = "postgresql://monitor@db-2:5433/shop"
    mysql.legacy.dsn = "mysql://monitor@db-3/shop"
    redis.cache.url = "redis://db-3"
    """)
)


@pytest.mark.parametrize(
    ("name", "expression", "labels", "routed"),
    [
        ("HighErrorRate", None, {"app": "shop"}, "service shop: http_failing"),
        (
            "A",
            "rate(nginx_http_requests_total[1m]) > 1",
            {"job": "shop"},
            "service shop: http_failing",
        ),
        (
            "A",
            "probe_success == 0",
            {"instance": "https://shop.example.com/"},
            "service shop: http_failing",
        ),
        (
            "A",
            "probe_ssl_earliest_cert_expiry < 1",
            {"job": "shop"},
            "service shop: certificate_expiring",
        ),
        ("A", "haproxy_backend_up == 0", {"service": "blog"}, "service: other"),
        ("HighCPU", None, {"service": "shop"}, "host: cpu"),
        (
            "A",
            "pg_locks_count > 9",
            {"server": "db-2:5433", "service": "shop"},
            "postgres reports: postgres_locks",
        ),
        ("PostgresqlDown", None, {"job": "main"}, "postgres main: postgres_down"),
        ("A", "pg_up == 0", {"instance": "db-9:9187"}, "postgres: other"),
        ("A", "mysql_slave_status_slave_io_running == 0", {}, "mysql legacy: mysql_replication"),
        ("RedisOutOfConfiguredMaxmemory", None, {"service": "shop"}, "redis cache: redis_memory"),
        ("RedisHostCPU", "node_load1 > 9", {}, "host: cpu"),
        ("CephPgDown", None, {}, "None: other"),
        ("A", "ceph_pg_inconsistent > 0", {}, "None: other"),
    ],
)
def test_an_alert_reaches_the_server_and_symptom_that_it_measures(name, expression, labels, routed):
    found = route_alert(Alert(name=name, expression=expression, labels=labels), SETTINGS)
    assert f"{found.target}: {found.kind}" == routed


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('postgres.main.dsn = "host=db password=hunter2"', "postgresql://monitor@db-1:5432"),
        ('mysql.a.dsn = "mysql://u:hunter2@db:port"', "mysql://monitor@db-1:3306"),
        ('services.shop.url = "https://u:hunter2@shop.example"', "with no user or password"),
        ('redis.a.dsn = "redis://:hunter2@db"', "the keys here are host, timeout_seconds, url"),
    ],
)
def test_a_bad_address_is_refused_without_its_password(tmp_path, line, said):
    (path := tmp_path / "firsthand.toml").write_text(line)
    with pytest.raises(InputError, match=said) as error:
        Settings.load(path)
    assert "hunter2" not in str(error.value)
