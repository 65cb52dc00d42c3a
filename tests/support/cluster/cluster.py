"""Brings up Kubernetes on the node, and gives ways into it."""

import json
import signal
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

from support.cluster import dns, images, manifests, programs
from support.cluster.addresses import API_PORT, DNS_IP, NODE
from support.cluster.api import Api
from support.cluster.components import COMPONENTS
from support.cluster.credentials import Credentials
from support.cluster.namespace import Namespace, wait_until
from support.cluster.node import Node, output_of

_LEADERS = ("kube-controller-manager", "kube-scheduler")


class Cluster:
    """A context manager. `kubeconfig` is the administrator's, and works outside the node."""

    def __enter__(self):
        programs.require()
        with ExitStack() as on_failure:
            self.node = Node()
            on_failure.callback(self.node.remove)
            on_failure.callback(self._print_logs)
            self.logs, self._credentials = self.node.logs, Credentials(self.node.folder)
            self.port = self.node.forward("127.0.0.1", API_PORT)
            self.kubeconfig = self._credentials.for_user("admin", "system:masters", self.port)
            self.api = Api(self.port, self._credentials)
            self.system = Namespace(self, "kube-system")
            self._bring_up()
            on_failure.pop_all()
        return self

    def __exit__(self, *error):
        self.node.remove()

    def _bring_up(self):
        for name in ("etcd", "containerd", "registry", "kube-apiserver"):
            self._launch(name)
        wait_until(lambda: self.node.run("ctr", "version"), "containerd")
        for image in images.standard():
            self.import_image(image)
        self._wait_for_api()
        for name in (*_LEADERS, "kubelet", "kube-proxy"):
            self._launch(name)
        self.system.apply(*dns.coredns())
        self.wait_for_dns()

    def _print_logs(self):
        for log in sorted(self.logs.iterdir()):
            print(f"--- {log.name}", *log.read_text().splitlines()[-10:], sep="\n")

    def _launch(self, name):
        self.node.start(name, COMPONENTS[name](self.node.folder, self._credentials))

    def _wait_for_api(self):
        wait_until(lambda: self.kubectl("get", "--raw=/readyz"), "the API server")

    def _is_schedulable(self):
        node = self.system.get(f"node/{NODE}")
        conditions = {c["type"]: c["status"] for c in node["status"]["conditions"]}
        taints = {taint["key"].rpartition("/")[2] for taint in node["spec"].get("taints", [])}
        return conditions["Ready"] == "True" and not taints & {"not-ready", "unreachable"}

    def lease_renewed(self, name):
        """When the leading scheduler or controller manager last said that it is alive."""
        return datetime.fromisoformat(self.system.get(f"lease/{name}")["spec"]["renewTime"])

    def wait_for_dns(self):
        """An answer takes every part of the cluster: a running pod, behind a Service."""
        self.system.rolled_out("deployment/coredns")
        lookup = ["busybox", "nslookup", "-type=a", "kubernetes.default.svc.cluster.local", DNS_IP]
        wait_until(lambda: self.node.run("timeout", "2", *lookup), "cluster DNS")

    def start(self, name):
        """Starts one of `COMPONENTS`, and waits until it works. Only traefik is off at first."""
        if self.node.is_running(name):
            return
        started = datetime.now(UTC)
        if name in _LEADERS:  # or it would wait for the last leader's lease to run out
            self.system.kubectl("delete", f"lease/{name}", "--ignore-not-found")
        self._launch(name)
        self._wait_for_api()
        if name in ("etcd", "kube-apiserver"):
            self._restart_leaders()
        if name in _LEADERS:
            wait_until(lambda: self.lease_renewed(name) > started, f"{name} to lead")
        if name in ("kubelet", "containerd"):
            wait_until(self._is_schedulable, "the node")

    def _restart_leaders(self):
        """A leader exits when it can't renew its lease, and this node has no systemd."""
        for name in _LEADERS:
            self.stop(name)
            self.start(name)

    def stop(self, name, how=signal.SIGTERM):
        self.node.stop(name, how)

    @contextmanager
    def stopped(self, name, how=signal.SIGTERM):
        self.stop(name, how)
        try:
            yield
        finally:
            self.start(name)

    def import_image(self, archive):
        """Takes the path or the bytes of a Docker or OCI archive."""
        with tempfile.NamedTemporaryFile(dir=self.node.folder) as file:
            if isinstance(archive, bytes):
                file.write(archive)
                file.flush()
                archive = file.name
            self.node.run("ctr", "--namespace=k8s.io", "images", "import", archive)

    def _client(self, name, arguments, stdin=""):
        environment = self.node.environment | {"KUBECONFIG": str(self.kubeconfig)}
        return output_of([name, *arguments], environment, stdin)

    def kubectl(self, *arguments, stdin=""):
        """Its output. If it fails, `CommandFailed` has what it said."""
        return self._client("kubectl", arguments, stdin)

    def helm(self, *arguments):
        return self._client("helm", arguments)

    def namespace(self, name):
        return Namespace(self, name)

    def kubeconfig_for(self, namespace, account):
        """The path of a kubeconfig that acts as a service account."""
        token = self.namespace(namespace).kubectl("create", "token", account, "--duration=24h")
        return self._credentials.for_token(f"{namespace}.{account}", token.strip(), self.port)

    def reader_kubeconfig(self, more_groups=()):
        """Acts as an account that may get and list everything but Secrets, and read pods' logs.

        RBAC has no "all but", so name in `more_groups` any API group that is yet to be installed.
        """
        core = json.loads(self.kubectl("get", "--raw=/api/v1"))["resources"]
        listed = {kind["name"] for kind in core if "list" in kind["verbs"]} - {"secrets"}
        groups = [g["name"] for g in json.loads(self.kubectl("get", "--raw=/apis"))["groups"]]
        rules = [
            {"apiGroups": [""], "resources": [*sorted(listed), "pods/log"]},
            {"apiGroups": [*groups, *more_groups], "resources": ["*"]},
        ]
        rules = [rule | {"verbs": ["get", "list"]} for rule in rules]
        self.system.apply(*manifests.cluster_account("kube-system", "reader", rules))
        return self.kubeconfig_for("kube-system", "reader")
