"""What one diagnosis reads from a real cluster, and what it does when it may not."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from firsthand import Verdict
from firsthand.hosts.host import Unavailable
from firsthand.integrations.kubernetes import KubernetesSettings
from firsthand.integrations.kubernetes.api import connect
from firsthand.integrations.kubernetes.objects import Ref
from support import dumps
from support.cluster import Cluster, manifests
from support.cluster.namespace import wait_until
from support.examine import examine, table

CRASH = ["sh", "-c", "echo 'fatal: invalid setting CURRENCY'; exit 1"]


def look(kubeconfig, target):
    return examine(table("kubernetes", kubeconfig=str(kubeconfig)), "A", f"kubernetes:{target}")


def shows(kube, text):
    wait_until(lambda: text in json.dumps(kube.read("pods")), text)


def test_a_secret_is_not_needed_and_only_its_keys_are_kept(kube):
    kube.kubectl("create", "secret", "generic", "db", "--from-literal=login=plain-value-42")
    variable = {"name": "DB", "valueFrom": {"secretKeyRef": {"name": "db", "key": "logon"}}}
    kube.apply(manifests.deployment("web", env=[variable]))
    shows(kube, "CreateContainerConfigError")
    for kubeconfig in (kube.cluster.reader_kubeconfig(), kube.cluster.kubeconfig):
        found, stored = look(kubeconfig, f"Deployment/{kube.name}/web")
        assert "logon" in found.cause.summary
        assert "plain-value" not in stored
        assert base64.b64encode(b"plain-value-42").decode() not in stored
        assert ("login" in stored) == (kubeconfig == kube.cluster.kubeconfig)


def test_the_dumps_that_kubectl_saves_give_the_live_cause(kube):
    kube.apply(manifests.deployment("web", command=CRASH), manifests.service("web"))
    shows(kube, "CrashLoopBackOff")
    target = f"Service/{kube.name}/web"
    live = look(kube.cluster.kubeconfig, target)[0].cause
    assert live.target.id == f"Deployment/{kube.name}/web" and "CURRENCY" in live.summary
    Path("printed").write_text(kube.kubectl("cluster-info", "dump"))
    kube.kubectl("cluster-info", "dump", f"--output-directory={Path('folder').absolute()}")
    Path("objects").write_text(kube.kubectl("get", "all,events", "--output=yaml"))
    for name in ("printed", "folder", "objects"):
        cause = dumps.diagnose(target, name)[0].cause
        assert cause.target == live.target, name
        assert ("CURRENCY" in cause.summary) == (name != "objects")  # which has no logs


def test_what_is_forbidden_is_missing_and_gives_no_all_clear(kube):
    kube.apply(manifests.deployment("web"), manifests.service("web"))
    kube.rolled_out("deployment/web")
    rules = [{"apiGroups": [""], "resources": ["services"], "verbs": ["get", "list"]}]
    kube.apply(*manifests.cluster_account(kube.name, kube.name, rules))
    found, _ = look(kube.cluster.kubeconfig_for(kube.name, kube.name), f"Service/{kube.name}/web")
    assert (found.cause, found.symptom) == (None, Verdict.UNKNOWN)
    assert re.search("Pod.*forbidden", found.missing[0].reason)


def test_a_misspelt_name_or_kind_is_no_all_clear(kube):
    found, _ = look(kube.cluster.kubeconfig, f"Deployment/{kube.name}/wbe")
    assert found.symptom is Verdict.UNKNOWN and "Check its name" in found.missing[0].reason
    with pytest.raises(Unavailable, match="no kind Deploymnet"):
        look(kube.cluster.kubeconfig, f"Deploymnet/{kube.name}/web")


def test_credentials_that_are_refused_say_so(cluster):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": "expired"}
    Path("kubeconfig").write_text(json.dumps(config))
    with pytest.raises(Unavailable, match="renew them"):
        look("kubeconfig", "Namespace/default")


@pytest.fixture
def throwaway():
    """A cluster of its own, since to delete 5,000 pods takes longer than to start one."""
    with Cluster() as cluster, cluster.namespace("shop") as kube:
        yield kube


@pytest.mark.cluster
def test_among_5000_pods_it_reads_what_it_read_without_them(throwaway):
    kube = throwaway
    kube.apply(manifests.deployment("web"), manifests.service("web", target_port=9090))
    kube.rolled_out("deployment/web")
    admin = KubernetesSettings(kubeconfig=str(kube.cluster.kubeconfig))

    def read():
        found, stored = look(admin.kubeconfig, f"Service/{kube.name}/web")
        assert "9090" in found.cause.summary and "crowd" not in stored
        return sorted(re.findall(r'"uid": ?"([^"]+)"', stored))

    before = read()
    with connect(admin) as api, ThreadPoolExecutor(8) as threads:
        pods = api.path(Ref("Pod", kube.name, ""))
        # No scheduler takes them, so they cost the node nothing.
        pod = manifests.template("crowd", {"schedulerName": "none"})
        pod["metadata"]["generateName"] = "crowd-"
        list(threads.map(lambda _: api.send("POST", pods, json=pod), range(5000)))
        assert sum(1 for _ in api.items("Pod", kube.name)) == 5001
    assert before and read() == before
    found, stored = look(admin.kubeconfig, f"Namespace/{kube.name}")
    assert "only the first 500" in str(found.missing) and len(stored) < 1_000_000
