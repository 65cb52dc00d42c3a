"""OpenTelemetry's semantic conventions, new and old, as DuckDB macros.

`attributes` is a struct of OTLP's `pairs` and of their `keys`, which are quicker to search.
"""

from firsthand.integrations.telemetry.tables import CLIENT, PRODUCER

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "Pod")
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
_SEVERE = ("err", "fatal", "crit", "alert", "emerg", "panic", "severe")


def _first(*keys: str) -> str:
    found = (f"text_of(attributes.pairs[list_position(attributes.keys, '{key}')])" for key in keys)
    return f"coalesce({', '.join(found)})"


def _one_of(texts: list[str]) -> str:
    return f"({', '.join(map(repr, texts))})"


_WORKLOAD = ", ".join(f"'{kind}/' || {_first(f'k8s.{kind.lower()}.name')}" for kind in _WORKLOADS)
_ONLY_METHOD = _one_of([prefix + method for prefix in ("", "HTTP ") for method in _METHODS])
_HOST = _first(
    "server.address", "net.peer.name", "peer.hostname", "network.peer.address", "net.peer.ip"
)
_PORT = _first("server.port", "net.peer.port", "peer.port", "network.peer.port")
_URL = _first("url.full", "http.url")

MACROS = f"""
CREATE OR REPLACE MACRO text_of(pair) AS
    nullif(concat(pair.value.stringValue, pair.value.intValue), '');
CREATE OR REPLACE MACRO origin_of(attributes) AS {{
    service: coalesce({_first("service.name")}, 'unknown_service'),
    instance: {_first("service.instance.id", "k8s.pod.name", "host.name", "hostname")},
    version: {_first("service.version")},
    host: {_first("host.name", "k8s.node.name", "hostname")},
    namespace: {_first("k8s.namespace.name")},
    workload: coalesce({_WORKLOAD})
}};
CREATE OR REPLACE MACRO name_of(name, attributes) AS CASE
    WHEN name IN {_ONLY_METHOD} THEN concat_ws(' ', name, {_first("http.route", "url.template")})
    ELSE coalesce(name, '') END;
CREATE OR REPLACE MACRO answered_5xx(attributes) AS
    coalesce({_first("http.response.status_code", "http.status_code")} LIKE '5__', false);
CREATE OR REPLACE MACRO exception_of(attributes) AS
    {_first("exception.message", "exception.type", "error.object", "error.kind")};
CREATE OR REPLACE MACRO error_type_of(attributes) AS {_first("error.type")};
CREATE OR REPLACE MACRO is_call(kind) AS kind IN ({CLIENT}, {PRODUCER});
CREATE OR REPLACE MACRO peer_of(attributes) AS coalesce(
    {_first("peer.service", "service.peer.name")},
    {_HOST} || coalesce(':' || {_PORT}, ''),
    nullif(regexp_extract({_URL}, '://(?:[^/?#]*@)?([^/?#]+)', 1), ''));
CREATE OR REPLACE MACRO system_of(attributes) AS
    {_first("db.system.name", "db.system", "messaging.system", "db.type")};
CREATE OR REPLACE MACRO is_severe(level) AS
    regexp_matches(nullif(level, ''), '(?i)^(severity_number_)?({"|".join(_SEVERE)})');
"""
