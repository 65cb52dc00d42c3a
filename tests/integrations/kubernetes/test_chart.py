"""What can be checked of the Helm chart without its image. `make image-test` runs the rest."""

import base64
import subprocess
from pathlib import Path

import pytest
import yaml

from firsthand import Settings
from firsthand.integrations.kubernetes import configured
from firsthand.integrations.kubernetes.api import Refused, connect
from firsthand.integrations.kubernetes.objects import Ref
from support import chart
from support.cluster import manifests
from support.cluster.addresses import NODE
from support.cluster.namespace import wait_until
from support.cluster.programs import CONDA
from support.examine import approve, doctor, table
from support.gateway import PEOPLE
from support.programs import program


def helm(*command, **values):
    arguments = [program(str(CONDA / "helm")), *command, "--values", chart.values_file(values)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=60)


def rendered(**values):
    result = helm("template", "firsthand", chart.CHART, **values)
    assert result.returncode == 0, result.stderr
    return list(filter(None, yaml.safe_load_all(result.stdout)))


def settings_in(objects):
    [config] = [one["data"] for one in objects if "firsthand.toml" in one.get("data", {})]
    Path("firsthand.toml").write_bytes(base64.b64decode(config["firsthand.toml"]))
    return Settings.load()


def rules_in(objects):
    return [rule for one in objects for rule in one.get("rules", [])]


def as_its_account(kube, **keys):
    kubeconfig = kube.cluster.kubeconfig_for(kube.name, "firsthand")
    return table("kubernetes", kubeconfig=str(kubeconfig), **keys)


def test_helm_finds_no_fault():
    result = helm("lint", "--strict", chart.CHART, fixes={"namespaces": ["shop"], "nodes": True})
    assert result.returncode == 0, result.stdout


def test_by_default_it_only_reads_and_never_a_secret():
    objects = rendered()
    assert {verb for rule in rules_in(objects) for verb in rule["verbs"]} == {"get", "list"}
    resources = {name for rule in rules_in(objects) for name in rule.get("resources", [])}
    assert "pods" in resources and not resources & {"secrets", "*"}
    settings = settings_in(objects)
    assert not configured(settings).fixes and not settings.serve.fix


def test_values_become_the_config():
    config = {"serve": {"url": "https://firsthand.example.com"}, "ops": {"per_host": 3}}
    settings = settings_in(rendered(config=config, fixes={"namespaces": ["shop"]}))
    assert configured(settings).fixes and settings.serve.fix and settings.ops.per_host == 3
    assert (settings.serve.people, settings.serve.url) == (PEOPLE, config["serve"]["url"])


def test_with_existing_secrets_it_makes_none():
    objects = rendered(people={}, alertToken="", existingSecret="a", existingConfigSecret="b")
    assert {one["kind"] for one in objects} & {"Secret", "StatefulSet"} == {"StatefulSet"}


def test_more_can_be_granted():
    rule = {"apiGroups": ["cert-manager.io"], "resources": ["certificates"], "verbs": ["get"]}
    rules = rules_in(rendered(rbac={"readSecrets": True, "extraRules": [rule]}))
    assert rule in rules and "secrets" in rules[0]["resources"]


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"people": {}}, "Run `firsthand token NAME`"),
        ({"people": {"bob": "his-token-itself"}}, "sha256:"),
        ({"alertToken": ""}, "Set alertToken"),
        ({"alertToken": "short"}, "alertToken"),
        ({"image": {}}, "set image.repository"),
        ({"fixes": {"namespace": "shop"}}, "namespace"),
    ],
)
def test_a_missing_or_wrong_value_stops_the_install(values, says):
    result = helm("template", "firsthand", chart.CHART, **values)
    assert result.returncode and says in result.stderr


def test_its_role_is_enough_to_diagnose_and_no_more(kube, cli):
    kube.apply(
        manifests.deployment("web", command=["sh", "-c", "echo 'Error: no such mode'; false"])
    )
    kube.kubectl("create", "secret", "generic", "keys", "--from-literal=a=b")
    with chart.installed(kube):
        row = doctor(cli, as_its_account(kube))["kubernetes"]
        assert row["status"] == "ok" and row["detail"].endswith("and no Secrets"), row
        wait_until(lambda: "CrashLoopBackOff" in kube.kubectl("get", "pods"), "a crash loop")
        report = cli.json("diagnose", "--target", f"kubernetes:Deployment/{kube.name}/web")
        assert "no such mode" in str(report["evidence"]) and report["cause"], report["reason"]
        assert report["missing"] == []
        with connect(configured(Settings.load())) as api:
            with pytest.raises(Refused, match="forbidden"):
                api.get(Ref("Secret", kube.name, "keys"))
            with pytest.raises(Refused, match="forbidden"):
                api.send("DELETE", api.path(Ref("Deployment", kube.name, "web")))
        row = doctor(cli, as_its_account(kube, fixes=True))["kubernetes fixes"]
        assert row["status"] == "limited" and "[pods/eviction], verbs: [create]" in row["detail"]


def test_its_role_for_fixes_works_in_the_chosen_namespace_only(kube, cli, namespace):
    def act(action, object, *more):
        return cli.json("act", action, "--key", object, f"--param=object={object}", *more)

    with kube.cluster.namespace(f"{kube.name}-shop") as shop:
        for each in (kube, shop):
            each.apply(manifests.deployment("web"))
        shop.rolled_out("deployment/web")
        with chart.installed(kube, fixes={"namespaces": [shop.name]}):
            row = doctor(cli, as_its_account(kube, fixes=True))["kubernetes fixes"]
            assert row["detail"].startswith(f"it can act in {shop.name}; to cordon, it needs")
            pod = f"Pod/{shop.name}/{shop.get('pods')[0]['metadata']['name']}"
            assert act("evict_pod", pod, "--dry-run")["status"] == "NEEDS_APPROVAL"
            restarted = approve(cli, act("restart_workload", f"Deployment/{shop.name}/web"))
            assert restarted["status"] == "SUCCEEDED", restarted["reason"]
            assert "forbidden" in act("restart_workload", f"Deployment/{kube.name}/web")["reason"]
            assert "forbidden" in act("cordon_node", f"Node/{NODE}")["reason"]
