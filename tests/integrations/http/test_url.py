"""What goes wrong before a request is sent, on a real nginx."""

from datetime import UTC, datetime, timedelta

import pytest
import trustme

from support.examine import cause, doctor, examine, table
from support.servers import free_port
from support.stack import Nginx

NOW = datetime.now(UTC)


@pytest.fixture
def nginx(lab):
    return Nginx(lab, "127.0.0.1:9", tls=True, server="location = /health { return 200; }")


def config(nginx):
    return table("services.shop", url=f"{nginx.url}/health", ca_file=str(nginx.ca_file))


@pytest.mark.parametrize(
    ("certificate", "kind", "said"),
    [
        ({"not_after": NOW - timedelta(days=2)}, "certificate_expired", "expired at"),
        ({"name": "other.example"}, "certificate_name", "other.example, not 127.0.0.1"),
        ({"chain": False}, "certificate_chain", "missing its chain"),
    ],
)
def test_a_bad_certificate(nginx, certificate, kind, said):
    nginx.certify(**certificate)
    found = cause(config(nginx), "SiteDown", service="shop")
    assert found.kind == kind and said in found.summary and "openssl s_client" in found.next_step


def test_a_certificate_that_expires_soon_and_the_phases_of_a_request(nginx):
    nginx.certify(not_after=NOW + timedelta(days=5, hours=1))
    assert "in 5 days" in cause(config(nginx), "CertificateExpiring", service="shop").summary
    found, _ = examine(config(nginx), "SiteDown", service="shop")
    names = [value.name for value in found.evidence[0].values]
    assert not found.cause and names == ["status", "resolve", "connect", "handshake", "first byte"]


def test_a_name_that_does_not_resolve_and_a_port_that_refuses():
    for url, kind in {
        "http://shop.invalid/": "name_unresolved",
        f"http://127.0.0.1:{free_port()}/": "connection_refused",
    }.items():
        assert cause(table("services.shop", url=url), "SiteDown", service="shop").kind == kind


def test_an_alert_never_chooses_an_address(nginx, lab, cli):
    other = Nginx(lab, "127.0.0.1:9")
    labels = {"instance": other.url, "url": other.url, "target": other.url}
    nginx.edit("return 200", f"return 302 {other.url}")
    doctor(cli, config(nginx))
    for more in ({}, {"service": "shop"}, {"service": other.url}, {"kind": "endpoint_failing"}):
        cli.diagnose("HttpProbeSlow", **labels | more)
    assert "firsthand" in nginx.access_log.read_text() and other.access_log.read_text() == ""


def test_doctor_tries_the_url_and_the_dependencies(nginx, cli, tmp_path):
    assert doctor(cli, config(nginx))["services.shop"]["status"] == "ok"
    row = doctor(cli, config(nginx) + 'depends_on = ["postgres:mian"]')["services.shop"]
    assert row["status"] == "failed" and "postgres:mian" in row["detail"]
    trustme.CA().cert_pem.write_to_path(nginx.ca_file)
    assert "check url and ca_file" in doctor(cli, config(nginx))["services.shop"]["detail"]


@pytest.mark.parametrize(
    ("each", "said"),
    [("link.recv(999); link.close()", "reset"), ("kept.append(link)", "unanswered request")],
)
def test_a_server_with_no_proxy_that_hangs_up_or_hangs(lab, cli, each, said):
    server = lab.python(
        "kept, listener = [], socket.create_server(('127.0.0.1', 0)); said = "
        "listener.getsockname()[1]",
        f"while True: link = listener.accept()[0]; {each}",
    )
    report = cli.json("diagnose", "--target", f"endpoint:http://127.0.0.1:{server.said}/")
    assert said in report["cause"]["summary"] and report["cause"]["subject"]["pid"] == server.pid
