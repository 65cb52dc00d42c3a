import pytest

from firsthand.integrations.http.proxies import access_log, haproxy, nginx
from firsthand.integrations.http.proxies.access_log import Served
from firsthand.integrations.http.traffic import traffic_of


def episode(outcomes, quiet=0):
    """One request a second: "." succeeds, "x" fails, and "s" is slow."""
    served = [
        Served(at, 500 if mark == "x" else 200, "GET /a", 0.6 if mark == "s" else 0.01, None)
        for at, mark in enumerate(outcomes)
    ]
    found = traffic_of("access.log", served, len(served) + quiet, 1, False).episode
    return found and (round(found.since), found.bad)


@pytest.mark.parametrize(
    ("outcomes", "since_and_count"),
    [
        ("." * 20 + "x" * 10, (20, 10)),
        ("x" * 30 + "." * 10 + "x" * 5, (40, 5)),
        ("." * 20 + "x........." * 6, (20, 6)),
        ("." * 20 + "s" * 10, (19, 10)),
        ("x" * 30 + "." * 10, None),
        (("x" + "." * 99) * 5, None),
        ("." * 20 + "xx", None),
    ],
    ids=["now", "again", "one in ten", "slow", "over", "rare", "two"],
)
def test_only_the_run_that_goes_on_counts(outcomes, since_and_count):
    assert episode(outcomes) == since_and_count


def test_failures_long_ago_with_no_request_since_are_no_symptom():
    assert episode("x" * 10, quiet=600) is None


@pytest.mark.parametrize(
    ("log_format", "line", "seconds", "upstream"),
    [
        (
            nginx.COMBINED,
            '::1 - - [02/Mar/2026:10:00:00 +0100] "GET /u/42/a?k=s HTTP/1.1" 502 0 "-" "a \\x22b"',
            None,
            None,
        ),
        (
            "$msec $request_method $uri $status $upstream_addr ${request_time}s",
            "1772442000.000 GET /u/ann@example.com/a 502 10.0.0.1:80, 10.0.0.2:80 1.500s",
            1.5,
            "10.0.0.2:80",
        ),
        (
            '{"t":"$time_iso8601","r":"$request","s":$status,"u":"$upstream_addr"}',
            '{"t":"2026-03-02T09:00:00+00:00","r":"GET /u/7/a?q=\\"x\\" HTTP/2.0","s":502,"u":""}',
            None,
            "-",
        ),
    ],
)
def test_any_log_format_is_read_without_queries_or_ids(log_format, line, seconds, upstream):
    [served] = access_log.requests_in(line, access_log.line_pattern(log_format), 0, [])
    assert served == Served(1772442000, 502, "GET /u/:id/a", seconds, upstream)


def test_nginxs_includes_server_names_and_locations_are_followed():
    files = {
        "/etc/nginx/nginx.conf": "error_log e.log; http { access_log /all.log; include sites/*; }",
        "/etc/nginx/sites/*": """
            upstream app { server 10.0.0.1:81; server unix:/run/a.sock; server b:1 down; }
            server { listen 443 ssl; server_name other.example; location / { return 503; } }
            server {
                listen [::]:443; server_name *.shop.example; # a comment { ;
                location / { proxy_pass http://app/v1; proxy_read_timeout 5s; }
                location /api/ { proxy_pass http://localhost:9000$request_uri; }
                location ~ "\\.php$" { fastcgi_pass unix:/run/php.sock; }
            }""",
    }
    site = nginx.site_of(
        "/etc/nginx/nginx.conf", "/p", lambda name: {name: files[name]}, "www.shop.example", 443
    )
    assert [site.groups[site.rule_for(path).group] for path in ("/a", "/api/b", "/api/c.php")] == [
        ["http://10.0.0.1:81", "http://unix:/run/a.sock"],
        ["http://127.0.0.1:9000"],
        ["fastcgi://unix:/run/php.sock"],
    ]
    assert (site.access_logs, site.error_logs) == ({"/all.log": nginx.COMBINED}, ["/p/e.log"])
    assert site.rule_for("/a").timeout == "proxy_read_timeout 5s"


def test_haproxys_backends_are_chosen_by_path():
    site = haproxy.site_of(
        "frontend web\n bind *:80\n acl api path_beg /api\n use_backend api if api\n"
        " default_backend site\nbackend api\n server a 10.0.0.1:81 check\n"
        "backend site\n server s 10.0.0.2:82\n",
        80,
    )
    assert [site.rule_for(path).group for path in ("/api/a", "/b")] == ["api", "site"]
    assert site.servers == {"api/a": "http://10.0.0.1:81", "site/s": "http://10.0.0.2:82"}
