"""A few of the Kubernetes lab's faults, live, and the recordings that were kept of others."""

import pytest

from clusters import runner, stage, table
from clusters.keep import KEPT
from clusters.scoring import score

LIVE = [
    "readiness_probe_on_the_wrong_port",
    "memory_limit_is_too_low",
    "quota_stops_a_scale_up",
    "service_targets_the_wrong_port",
    "victim_crashes_since_its_database_has_a_bad_image",
    "healthy_after_a_rollout",
]


def assert_right(run):
    assert not run.invalid
    assert score(run).right, table.miss(score(run))


@pytest.fixture(scope="module")
def kubeconfig(cluster):
    yield stage.prepare(cluster)
    cluster.stop("traefik")


@pytest.fixture(scope="module")
def faults(cluster, kubeconfig):
    with stage.staged(cluster, LIVE) as found:
        yield dict(zip(LIVE, found, strict=True))


@pytest.mark.parametrize("name", LIVE)
def test_a_live_fault_gets_the_right_answer_and_so_does_its_recording(
    name, faults, kubeconfig, address, tmp_path
):
    assert_right(runner.live(faults[name], tmp_path, kubeconfig, address))
    assert_right(runner.replayed(tmp_path / name, address))


@pytest.mark.parametrize("folder", sorted(KEPT.glob("*")), ids=lambda folder: folder.name)
def test_a_kept_recording_gets_the_right_answer(folder, address):
    assert_right(runner.replayed(folder, address))
