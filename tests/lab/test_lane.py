"""The lab itself, on faults that only a live collector can find."""

import asyncio
import os
from pathlib import Path

import pytest

from accuracy import arms, cgroups, faults, lanes  # noqa: F401
from accuracy.cases import Run
from accuracy.lane import Job
from firsthand.temporal.embedded import binary

LIVE = ["deleted_file_still_mapped", "frozen_service", "bulk_transfer", "orphaned_shared_memory"]


def test_a_lane_causes_faults_that_are_found_and_leaves_nothing_behind(tmp_path):
    if not lanes.can_run():
        pytest.skip("making namespaces needs root")
    job = Job(
        cases=[(name, 1) for name in LIVE],
        folder=tmp_path,
        root=True,
        owner=os.getpid(),
        temporal=asyncio.run(binary.ensure()),
        programs=tmp_path / "none",
    )
    try:
        ran = [folder for folder in lanes.in_parallel([job]) if not Run.load(folder).skipped]
    finally:
        cgroups.sweep(job.owner)
    assert {score.outcome for score in map(arms.as_it_ran, ran)} == {"hit"}
    assert not Path("/srv/bin/python3").exists()
    assert not list(cgroups.parent("memory").glob(f"*-lab-{job.owner}"))
