"""The Helm chart, with the least values that it needs."""

import json
import uuid
from contextlib import contextmanager
from pathlib import Path

from support.cli import ROOT
from support.gateway import PEOPLE, SENDER

CHART = ROOT / "docker/chart"
LEAST = {
    "image": {"repository": "localhost/firsthand", "tag": "test", "pullPolicy": "Never"},
    "people": PEOPLE,
    "alertToken": SENDER,
}


def values_file(values):
    path = Path(f"values-{uuid.uuid4().hex[:8]}.json").absolute()
    path.write_text(json.dumps(LEAST | values))
    return path


@contextmanager
def installed(kube, **values):
    """As the release `firsthand`. It doesn't wait for the pod."""
    kube.helm("install", "firsthand", CHART, "--values", values_file(values))
    try:
        yield
    finally:
        kube.helm("uninstall", "firsthand")
