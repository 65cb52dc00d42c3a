"""The actions, from the command line, on a real cluster and a real Temporal server."""

import re
import uuid

import pytest

from firsthand.diagnosis.report import Hypothesis, Subject
from firsthand.integrations.kubernetes.fixes.propose import propose
from firsthand.integrations.kubernetes.objects import Ref
from support.cli import Cli
from support.cluster import manifests
from support.cluster.addresses import NODE, REGISTRY
from support.cluster.images import BUSYBOX
from support.cluster.namespace import wait_until
from support.examine import approve, configure, table
from support.write_proxy import WriteProxy

ABSENT = f"{REGISTRY}/absent:2"
QUICK = {"settle_seconds": 0, "per_host": 1000, "per_fleet": 1000}


class Shop:
    """A namespace with the workload `web`, and Firsthand set up to act on it."""

    def __init__(self, kube, cli):
        self.kube, self.cli, self.kind = kube, cli, "Deployment"
        self.configure()

    def configure(self, ops=None, more="", **keys):
        keys = {"kubeconfig": str(self.kube.cluster.kubeconfig), "fixes": True} | keys
        configure(more + table("kubernetes", **keys) + table("ops", **QUICK | (ops or {})))

    def deploy(self, kind="Deployment", replicas=1, template=None, **spec):
        self.kind = kind
        spec |= {} if kind == "DaemonSet" else {"replicas": replicas}
        template = template or manifests.template("web")
        self.kube.apply(manifests.workload(kind, "web", template, **spec))
        self.kube.rolled_out(f"{kind}/web")

    def break_image(self):
        self.kube.kubectl("set", "image", f"{self.kind}/web", f"web={ABSENT}")
        wait_until(lambda: "ImagePull" in self.kube.kubectl("get", "pods"), "a failed pull")

    def budget(self, healthy, **spec):
        spec |= {"selector": {"matchLabels": {"app": "web"}}}
        self.kube.apply(manifests.manifest("policy/v1", "PodDisruptionBudget", "keep", spec=spec))

        def counted():
            budget = self.kube.get("pdb/keep")
            seen = budget["status"].get("observedGeneration") == budget["metadata"]["generation"]
            return seen and budget["status"]["currentHealthy"] == healthy

        wait_until(counted, "the budget's status")

    def act(self, action, object=None, key=None, dry_run=False, **params):
        params["object"] = object or f"{self.kind}/{self.kube.name}/web"
        arguments = [f"--param={name}={value}" for name, value in params.items()]
        arguments += ["--dry-run"] * dry_run
        return self.cli.json("act", action, "--key", key or uuid.uuid4().hex, *arguments)

    def do(self, action, object=None, **params):
        return approve(self.cli, self.act(action, object, **params))

    def refusal(self, action, object=None, **params):
        report = self.act(action, object, **params)
        assert outcome(report) == ("FAILED", "none"), report["reason"]
        return report["reason"]

    def would_ask(self, action, object=None, **params):
        report = self.act(action, object, dry_run=True, **params)
        assert report["status"] == "NEEDS_APPROVAL", report["reason"]
        return report["reason"]

    @property
    def web(self):
        return self.kube.get(f"{self.kind}/web")

    @property
    def generation(self):
        return self.web["metadata"]["generation"]

    @property
    def pods(self):
        pods = [p for p in self.kube.get("pods") if "deletionTimestamp" not in p["metadata"]]
        return {pod["metadata"]["uid"]: pod for pod in pods}

    def pod(self):
        return f"Pod/{self.kube.name}/{next(iter(self.pods.values()))['metadata']['name']}"


@pytest.fixture
def shop(kube, cli, namespace):
    return Shop(kube, cli)


def outcome(report):
    return report["status"], report["effect"]


def image_of(pod):
    return pod["spec"]["containers"][0]["image"]


def assert_succeeded(report):
    assert outcome(report) == ("SUCCEEDED", "applied"), report["reason"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_bad_rollout_is_rolled_back_once_it_is_approved(shop, kind):
    shop.deploy(kind, replicas=2)
    shop.break_image()
    waiting = shop.act("rollback_workload", key="back")
    change = f"from revision 2 to 1, which changes containers[web].image: {ABSENT} → {BUSYBOX}."
    assert change in waiting["reason"] and "none that is ready" in waiting["reason"]
    assert ("It evicts web-1" in waiting["reason"]) == (kind == "StatefulSet")
    assert shop.generation == 2
    assert_succeeded(approve(shop.cli, waiting))
    assert {image_of(pod) for pod in shop.pods.values()} == {BUSYBOX}
    again = shop.act("rollback_workload", key="back")
    assert again["repeat"] and again["status"] == "SUCCEEDED" and shop.generation == 3


def test_a_bad_rollout_is_diagnosed_and_fixed_and_its_symptom_is_gone(shop):
    shop.deploy(replicas=2)
    shop.break_image()
    labels = [f"--label=namespace={shop.kube.name}", "--label=deployment=web"]
    waiting = shop.cli.json("diagnose", "--alert", "KubeDeploymentRolloutStuck", *labels, "--fix")
    pin = {"uid": shop.web["metadata"]["uid"], "generation": 2, "revision": 1}
    assert waiting["proposal"]["params"].items() >= pin.items()
    done = approve(shop.cli, waiting)
    assert_succeeded(done)
    assert (done["action"]["action"], done["after"]["symptom"]) == ("rollback_workload", "FAIL")
    assert [image_of(pod) for pod in shop.pods.values()] == [BUSYBOX] * 2


def test_a_rollback_that_stalls_has_failed_and_says_why(shop):
    shop.deploy()
    shop.break_image()
    shop.kube.kubectl("rollout", "undo", "deployment/web")
    shop.kube.rolled_out("deployment/web")
    assert "Choose from: 2." in shop.refusal("rollback_workload", revision=7)
    report = shop.do("rollback_workload", revision=2, stall_seconds=4)
    assert outcome(report) == ("FAILED", "applied")
    assert "It has stalled" in report["reason"] and "is not ready (" in report["reason"]


def test_the_approver_is_shown_no_secret(shop):
    for password in ("hunter2-old", "hunter2-new"):
        variables = [{"name": "DB_PASSWORD", "value": password}, {"name": "MODE", "value": "a"}]
        shop.deploy(replicas=0, template=manifests.template("web", env=variables))
    reason = shop.would_ask("rollback_workload")
    assert "env[DB_PASSWORD].value" in reason and "hunter2" not in reason and "MODE" not in reason


def test_a_restart_replaces_every_pod_and_its_key_outlives_temporal(shop):
    shop.deploy(replicas=2)
    before = shop.pods
    assert_succeeded(shop.do("restart_workload", key="once"))
    assert len(shop.pods) == 2 and not shop.pods.keys() & before.keys()
    shop.cli.environment["TEMPORAL_NAMESPACE"] = "default"  # which has never seen this key
    assert "used for something else" in shop.refusal("restart_workload", key="once", generation=2)
    again = shop.act("restart_workload", key="once")
    assert again["repeat"] and again["status"] == "SUCCEEDED" and shop.generation == 2


def test_scaling_up_and_down(shop):
    shop.deploy("StatefulSet")
    shop.configure({"unattended": ["scale_workload"]})
    for replicas in (2, 0):
        assert_succeeded(shop.act("scale_workload", replicas=replicas))
        assert len(shop.pods) == replicas
    assert "already" in shop.refusal("scale_workload", replicas=0)
    assert "nothing to restart" in shop.refusal("restart_workload")


def test_an_evicted_pod_is_replaced_and_its_namesake_is_left_alone(shop):
    shop.deploy("StatefulSet")
    [uid], name = shop.pods, shop.pod()
    report = shop.do("evict_pod", name, key="evict")
    assert_succeeded(report)
    [successor] = shop.pods
    assert successor != uid and "1 of 1 pod(s) ready" in report["reason"]
    assert shop.act("evict_pod", name, key="evict")["repeat"]
    assert "replaced by another of that name" in shop.refusal("evict_pod", name, uid=uid)
    assert list(shop.pods) == [successor]


def test_a_node_is_cordoned_and_opened_again(shop):
    try:
        waiting = shop.act("cordon_node", f"Node/{NODE}")
        assert "That leaves 0 ready node(s)" in waiting["reason"]
        assert_succeeded(approve(shop.cli, waiting))
        assert shop.kube.get(f"node/{NODE}")["spec"]["unschedulable"]
        assert "cordoned already" in shop.refusal("cordon_node", f"node/{NODE}")
        assert_succeeded(shop.do("uncordon_node", f"Node/{NODE}"))
        assert "unschedulable" not in shop.kube.get(f"node/{NODE}")["spec"]
    finally:
        shop.kube.kubectl("uncordon", NODE)


def test_a_budget_refuses_what_would_go_below_it(shop):
    shop.deploy(replicas=3, strategy={"rollingUpdate": {"maxUnavailable": 2}})
    shop.budget(healthy=3, minAvailable=2)
    too_few = "It would leave 1 healthy pod(s), and PodDisruptionBudget keep needs 2."
    assert too_few in shop.refusal("scale_workload", replicas=1)
    assert too_few in shop.refusal("restart_workload")
    assert "ends up to 1 ready pod(s)" in shop.would_ask("scale_workload", replicas=2)
    assert "2 other pod(s) are ready" in shop.would_ask("evict_pod", shop.pod())

    shop.budget(healthy=3, minAvailable=3)
    assert "keep needs 3" in shop.refusal("evict_pod", shop.pod())
    shop.kube.patch("deployment/web", {"spec": {"strategy": {"rollingUpdate": None}}})
    assert "each once its successor is ready" in shop.would_ask("restart_workload")

    shop.budget(healthy=3, maxUnavailable=1)  # this one shrinks with the replicas
    assert "from 3 to 1" in shop.would_ask("scale_workload", replicas=1)


def test_a_budget_allows_what_replaces_only_unready_pods(shop):
    shop.deploy(replicas=2, strategy={"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}})
    never_ready = {"name": "web", "readinessProbe": {"tcpSocket": {"port": 1}}}
    shop.kube.patch(
        "deployment/web", {"spec": {"template": {"spec": {"containers": [never_ready]}}}}
    )
    row = wait_until(
        lambda: re.search(r"(\S+) +0/1 +Running", shop.kube.kubectl("get", "pods")),
        "an unready pod",
    )
    shop.budget(healthy=1, minAvailable=2)
    assert "keep needs 2" in shop.refusal("restart_workload")
    assert "unhealthyPodEvictionPolicy" in shop.refusal(
        "evict_pod", f"Pod/{shop.kube.name}/{row[1]}"
    )
    assert_succeeded(shop.do("rollback_workload"))


def test_a_budget_that_comes_during_approval_counts(shop):
    shop.deploy(strategy={"type": "Recreate"})
    shop.deploy(
        template=manifests.template("web", workingDir="/tmp"), strategy={"type": "Recreate"}
    )
    waiting = shop.act("rollback_workload")
    shop.budget(healthy=1, minAvailable=1)
    report = approve(shop.cli, waiting)
    assert outcome(report) == ("FAILED", "none") and "keep needs 1" in report["reason"]


def test_a_change_before_the_approval_ends_the_request(shop):
    shop.deploy(replicas=0)
    assert "at generation 1, not 5" in shop.refusal("scale_workload", replicas=1, generation=5)
    waiting = shop.act("scale_workload", replicas=1)
    shop.kube.kubectl("set", "env", "deployment/web", "MODE=new")
    assert outcome(approve(shop.cli, waiting)) == ("FAILED", "none")
    assert shop.web["spec"]["replicas"] == 0


@pytest.mark.parametrize("change", ["edited", "replaced"])
def test_a_change_just_before_the_patch_is_caught_by_the_server(shop, change):
    def change_first(send):
        if change == "replaced":  # the new one has the same generation
            shop.kube.kubectl("delete", "deployment/web")
            shop.deploy(replicas=0)
        else:
            shop.kube.kubectl("set", "env", "deployment/web", "MODE=new")
        return send()

    shop.deploy(replicas=0)
    with WriteProxy(shop.kube.cluster, change_first) as proxy:
        shop.configure(fix_kubeconfig=str(proxy.kubeconfig))
        report = shop.do("scale_workload", replicas=1)
    assert outcome(report) == ("FAILED", "none") and "changed just before" in report["reason"]
    assert proxy.writes == [422] and shop.web["spec"]["replicas"] == 0


@pytest.mark.parametrize("action", ["restart_workload", "evict_pod"])
@pytest.mark.parametrize("lost", ["request", "reply"])
def test_it_happens_once_whatever_is_lost(shop, action, lost):
    def lose(send):
        if lost == "reply":
            send()

    shop.deploy("StatefulSet")
    before = shop.pods
    with WriteProxy(shop.kube.cluster, lose) as proxy:
        shop.configure(fix_kubeconfig=str(proxy.kubeconfig))
        assert_succeeded(shop.do(action, shop.pod() if action == "evict_pod" else None))
    assert proxy.writes == [200] and shop.pods.keys() != before.keys()


def test_another_worker_finishes_what_a_dead_one_sent(shop, address, tmp_path):
    def worker(name):
        own = Cli(TEMPORAL_ADDRESS=address, FIRSTHAND_HOME=str(tmp_path / name))
        return shop.cli.enter_context(own).start("worker", "--role", "ops")

    def kill_the_sender(send):
        send()
        first.kill()
        worker("second")

    shop.deploy()
    with WriteProxy(shop.kube.cluster, kill_the_sender) as proxy:
        queues = 'task_queue = "shop"\n' + table("actions", task_queue="shop-actions")
        unattended = {"unattended": ["restart_workload"]}
        shop.configure(unattended, queues, fix_kubeconfig=str(proxy.kubeconfig))
        first = worker("first")
        assert_succeeded(shop.act("restart_workload"))
    assert first.wait() == -9 and proxy.writes == [200] and shop.generation == 2


def test_what_is_switched_off_or_protected_is_refused(shop):
    shop.deploy()
    assert "it matches kube-system" in shop.refusal(
        "restart_workload", "deploy/kube-system/coredns"
    )
    shop.configure(fixes=False)
    assert shop.refusal("restart_workload") == "Set kubernetes.fixes = true to allow this."
    shop.configure({"allow": ["scale_workload"]})
    assert "not in ops.allow" in shop.refusal("restart_workload")
    for pattern in (shop.kube.name, "web", "Deployment/*"):
        shop.configure({"protected": [pattern], "unattended": ["evict_pod"]})
        assert f"it matches {pattern}" in shop.refusal("evict_pod", shop.pod())
    assert shop.generation == 1


def test_nobody_is_asked_to_approve_what_rbac_forbids(shop):
    shop.deploy(replicas=0)
    reader = str(shop.kube.cluster.reader_kubeconfig())
    shop.configure(kubeconfig=reader)
    assert 'cannot patch resource "deployments"' in shop.refusal("scale_workload", replicas=1)
    shop.configure(kubeconfig=reader, fix_kubeconfig=str(shop.kube.cluster.kubeconfig))
    assert "from 0 to 1" in shop.would_ask("scale_workload", replicas=1)


def test_what_another_tool_would_undo_is_refused_with_the_change_to_make(shop):
    shop.deploy()
    shop.break_image()
    tracking = "argocd.argoproj.io/tracking-id"
    shop.kube.kubectl("annotate", "deployment/web", f"{tracking}=shop:apps/Deployment:shop/web")
    reason = shop.refusal("rollback_workload")
    assert "the Argo CD application shop" in reason and f"{ABSENT} → {BUSYBOX}" in reason
    assert "(replicas: 1 → 3) in its Git source" in shop.refusal("scale_workload", replicas=3)
    assert "restartedAt" in shop.would_ask("restart_workload")
    shop.kube.kubectl("annotate", "deployment/web", f"{tracking}-")
    shop.kube.kubectl("autoscale", "deployment/web", "--max=2")
    assert "HorizontalPodAutoscaler web sets" in shop.refusal("scale_workload", replicas=3)


def test_what_could_never_finish_is_refused(shop):
    assert "There is no Deployment/" in shop.refusal("restart_workload")
    shop.deploy(replicas=0)
    assert "keeps no earlier revision" in shop.refusal("rollback_workload")
    shop.kube.kubectl("rollout", "pause", "deployment/web")
    assert "kubectl rollout resume deployment/web" in shop.refusal("scale_workload", replicas=1)
    held = manifests.template("held")
    shop.kube.apply(
        manifests.workload("StatefulSet", "held", held, updateStrategy={"type": "OnDelete"}),
        manifests.manifest("v1", "Pod", "bare", spec=held["spec"]),
    )
    assert "OnDelete" in shop.refusal("restart_workload", f"sts/{shop.kube.name}/held")
    assert "no controller" in shop.refusal("evict_pod", f"Pod/{shop.kube.name}/bare")


@pytest.mark.parametrize(
    ("action", "params", "says"),
    [
        ("restart_workload", ["object=Deployment/web"], "as Deployment/NAMESPACE/NAME"),
        ("scale_workload", ["object=ds/shop/web", "replicas=2"], "not a DaemonSet"),
        ("scale_workload", ["object=deploy/shop/web", "replicas=-1"], "replicas: "),
        ("cordon_node", ["object=Node/node-1"], "Set kubernetes.fixes = true"),
    ],
)
def test_bad_input_names_the_fix(cli, action, params, says):
    result = cli.run("act", action, "--key=k", *(f"--param={param}" for param in params))
    assert result.returncode == 2 and says in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("remedy", "action"),
    [
        ({"action": "rollback", "generation": 4, "revision": 2}, "rollback_workload"),
        ({"action": "scale", "generation": 4, "replicas": 0}, "scale_workload"),
        ({"action": "evict", "object": "Pod/shop/web-0", "generation": None}, "evict_pod"),
        ({"action": "uncordon", "object": "Node/node-1", "generation": None}, "uncordon_node"),
    ],
)
def test_a_remedy_becomes_a_pinned_proposal(remedy, action):
    remedy = {"object": "Deployment/shop/web", "uid": "u-1"} | remedy
    cause = Hypothesis(
        id="H1",
        kind="any",
        summary="",
        confidence="high",
        cites=(),
        subject=Subject(remedy=remedy),
        target=Ref.read(remedy["object"]).target,
    )
    proposal = propose(cause)
    assert (proposal.action, proposal.takes_host) == (action, False)
    assert proposal.params == {k: v for k, v in remedy.items() if k != "action" and v is not None}
    assert propose(cause.model_copy(update={"subject": Subject()})) is None
