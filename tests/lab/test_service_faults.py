"""One fault of the services' lab, live, and the recordings that were kept of others."""

import pytest

from chains import table
from chains.runner import replayed
from chains.scoring import score
from services import runner
from services.keep import KEPT
from services.shop import way_to
from support.programs import program


def assert_right(run):
    assert not run.invalid
    assert not table.misses([score(run)])


@pytest.mark.alone
def test_a_live_fault_gets_the_right_answer_and_so_does_its_recording(address, tmp_path):
    for name in ("jaeger-all-in-one", "prometheus", "postgres", "redis-server"):
        program(name)
    assert_right(runner.live("errors_three_calls_deep", tmp_path, address, seconds=(12, 9)))
    assert_right(replayed("errors_three_calls_deep", tmp_path, address))


@pytest.mark.parametrize("folder", sorted(KEPT.glob("*")), ids=lambda folder: folder.name)
def test_a_kept_recording_gets_the_right_answer(folder, address):
    assert_right(replayed(folder.name, KEPT, address))


def test_a_chain_may_pass_only_through_the_culprits_callers():
    assert way_to("redis") == {"front", "catalog", "checkout", "stock"}
    assert way_to("ledger") == {"front", "checkout", "payment", "ledger"}
