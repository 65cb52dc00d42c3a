"""A small run of the storm benchmark."""

import storm


async def test_each_alert_has_one_run_that_stops_through_kills(address, namespace):
    found = await storm.measure(address, alerts=100, reachable=0.1, seed=1, seconds=240)
    assert storm.faults(found) == [] and found["not collected"] < 100
