"""Prometheus: the history of a host, and of an alert's own expression."""

from firsthand.diagnosis.integration import Integration
from firsthand.oncall.settings import PrometheusSettings

prometheus = Integration("prometheus", settings=PrometheusSettings, package=__name__)
