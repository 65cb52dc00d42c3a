"""kubectl and helm, for one namespace."""

import json
import time
from contextlib import suppress

from support.cluster.node import CommandFailed


def wait_until(condition, what, seconds=120):
    """What `condition` returns, once that is true. A command that fails counts as not yet."""
    deadline, pause, detail = time.monotonic() + seconds, 0.2, ""
    while time.monotonic() < deadline:
        try:
            if found := condition():
                return found
        except CommandFailed as failure:
            detail = f": {failure}"
        time.sleep(pause := min(pause * 1.3, 2))  # each try may cost a kubectl
    raise TimeoutError(f"waited {seconds} s for {what}{detail}")


class Namespace:
    """As a context manager, it is created and then deleted."""

    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name

    def __enter__(self):
        self.cluster.kubectl("create", "namespace", self.name)
        wait_until(lambda: self.read("serviceaccounts/default"), "the default service account")
        return self

    def __exit__(self, *error):
        with suppress(CommandFailed):  # the test may have deleted it
            self.cluster.kubectl("delete", "namespace", self.name, "--wait=false")

    def kubectl(self, *arguments, stdin=""):
        return self.cluster.kubectl("--namespace", self.name, *arguments, stdin=stdin)

    def helm(self, *arguments):
        return self.cluster.helm("--namespace", self.name, *arguments)

    def apply(self, *manifests):
        items = {"apiVersion": "v1", "kind": "List", "items": manifests}
        self.kubectl("apply", "--validate=strict", "--filename=-", stdin=json.dumps(items))

    def get(self, *arguments):
        """An object, as in get("deployment/web"), or a list, as in get("pods", "-l", "app=web")."""
        found = json.loads(self.kubectl("get", *arguments, "--output=json"))
        return found.get("items", found)

    def read(self, path, **query):
        """A cheap `get` of common kinds: read("jobs/x"), read("pods", labelSelector="app=web")."""
        found = json.loads(self.cluster.api.read(self.name, path, **query))
        return found.get("items", found)

    def patch(self, name, patch):
        """A strategic merge patch, so containers are matched by name."""
        self.kubectl("patch", name, "--patch", json.dumps(patch))

    def rolled_out(self, name):
        self.kubectl("rollout", "status", name, "--timeout=180s")
