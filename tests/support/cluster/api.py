"""Reads straight from the API server. Polling with kubectl takes the CPU that the node needs."""

import ssl
from contextlib import closing
from http.client import HTTPSConnection
from urllib.parse import urlencode

from support.cluster.node import CommandFailed

_GROUPS = {
    "apps/v1": {"daemonsets", "deployments", "statefulsets"},
    "batch/v1": {"jobs"},
    "networking.k8s.io/v1": {"ingresses"},
    "policy/v1": {"poddisruptionbudgets"},
}
_CLUSTER_WIDE = {"namespaces", "nodes"}


class Api:
    def __init__(self, port, credentials):
        self._port, self._tls = port, ssl.create_default_context(cafile=credentials.authority)
        self._tls.load_cert_chain(credentials.superuser)

    def read(self, namespace, path, **query):
        """The text at a path such as "pods", "deployments/web" or "pods/web-0/log"."""
        plural = path.partition("/")[0]
        root = next((f"/apis/{g}" for g, kinds in _GROUPS.items() if plural in kinds), "/api/v1")
        scope = "" if plural in _CLUSTER_WIDE else f"/namespaces/{namespace}"
        with closing(HTTPSConnection("127.0.0.1", self._port, context=self._tls)) as connection:
            connection.request("GET", f"{root}{scope}/{path}?{urlencode(query)}")
            response = connection.getresponse()
            text = response.read().decode()
        if response.status != 200:
            raise CommandFailed(text)
        return text
