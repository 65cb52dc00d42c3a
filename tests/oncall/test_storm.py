"""Small runs of the storm benchmarks."""

import storm
import storm_outages


async def test_each_alert_has_one_run_that_stops_through_kills(address, namespace):
    found = await storm.measure(address, alerts=100, reachable=0.1, seed=1, seconds=240)
    assert storm.faults(found) == [] and found["not collected"] < 100


async def test_a_large_delivery_outlasts_a_kill_and_gives_one_thread_for_each_outage(
    address, namespace
):
    found = await storm_outages.measure(address, count=35, at_once=40, kill=True, seconds=120)
    assert storm_outages.faults(found) == [] and found["messages"] <= 6
