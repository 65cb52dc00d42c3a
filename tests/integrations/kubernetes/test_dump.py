"""A saved dump reads the same however it was saved, and what it lacks is not thereby absent."""

import json
from pathlib import Path

import pytest
import yaml

from firsthand import Verdict
from firsthand.hosts.host import Unavailable
from firsthand.integrations.kubernetes import dump
from support import dumps
from support.cluster import manifests

OBJECTS = [dumps.ready_pod("web"), dumps.service("web", target_port=9090), dumps.node()]
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
YAML = yaml.safe_dump(LIST)
TYPED_LISTS = [
    {"kind": f"{one['kind']}List", "items": [{k: v for k, v in one.items() if k != "kind"}]}
    for one in OBJECTS
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(LIST).encode(),
        YAML.encode(),
        YAML.replace("'", "").replace("True", "'True'").encode(),  # times without quotes
        YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        YAML.encode("utf-16"),  # what PowerShell's > writes
        yaml.safe_dump_all(OBJECTS).encode(),
        "\n".join(map(json.dumps, TYPED_LISTS)).encode(),  # cluster-info dump
        json.dumps(OBJECTS).encode(),  # jq .items
        "".join(yaml.safe_dump(LIST | {"items": [one]}) for one in OBJECTS).encode(),  # with >>
    ],
    ids=["json", "yaml", "bare", "windows", "utf16", "documents", "typed", "array", "appended"],
)
def test_each_way_of_saving_gives_the_same_cause(content):
    Path("saved").write_bytes(content)
    cause = dumps.diagnose("Service/shop/web", "saved")[0].cause
    assert cause.target.id == "Service/shop/web"
    assert "9090" in cause.summary and "8080" in cause.summary


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (None, "can't be read .No such file"),
        (json.dumps(LIST)[:-40], "not whole JSON or YAML"),
        ("NAME  READY  STATUS\nweb   1/1    Running\n", "kubectl get -o yaml"),
        ("x" * 9001, "dump fewer namespaces"),
    ],
    ids=["absent", "cut", "table", "large"],
)
def test_a_bad_dump_says_what_to_do(content, error, monkeypatch):
    monkeypatch.setattr(dump, "MAX_BYTES", 9000)
    if content:
        Path("saved").write_text(content)
    with pytest.raises(Unavailable, match=error):
        dumps.diagnose("Service/shop/web", "saved")


def test_without_its_pods_a_service_is_neither_blamed_nor_cleared():
    dumps.write([dumps.service("web")])
    found, _ = dumps.diagnose("Service/shop/web")
    assert (found.cause, found.symptom) == (None, Verdict.UNKNOWN)
    assert "not in the dump" in found.missing[0].reason


def test_no_secret_value_is_kept():
    variables = [{"name": "DB_PASSWORD", "value": "hunter2-env"}]
    pod = dumps.ready_pod(
        "web",
        env=variables,
        args=["--token", "hunter2-flag"],
        envFrom=[{"configMapRef": {"name": "settings"}}],
    )
    copy = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2-annotation"}
    pod["metadata"]["annotations"] = copy
    settings = manifests.config_map("settings", {"api_key": "hunter2-map", "mode": "relaxed"})
    dumps.write([pod, dumps.saved(settings)])
    _, stored = dumps.diagnose("Pod/shop/web")
    assert "DB_PASSWORD" in stored and "relaxed" in stored and "hunter2" not in stored
