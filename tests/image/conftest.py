"""These run the real image on the test cluster. `make image-test` builds it, and sets IMAGES."""

import os
from pathlib import Path

import pytest

IMAGES = os.environ.get("IMAGES") and Path(os.environ["IMAGES"]).absolute()
collect_ignore_glob = [] if IMAGES else ["test_*"]


@pytest.fixture(scope="session", autouse=True)
def images(cluster):
    for name in ("firsthand", "firsthand-systemd"):
        cluster.import_image(IMAGES / f"{name}.tar")
