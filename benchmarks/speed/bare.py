"""The least that Temporal can do: a workflow of empty activities."""

import asyncio
from datetime import timedelta

from temporalio import activity, workflow


@activity.defn
async def nothing() -> int:
    return 1


@workflow.defn
class Bare:
    @workflow.run
    async def run(self, stages: list[int]) -> int:
        """Each stage is so many activities at once."""
        done = 0
        for width in stages:
            started = (
                workflow.execute_activity(nothing, start_to_close_timeout=timedelta(seconds=60))
                for _ in range(width)
            )
            done += sum(await asyncio.gather(*started))
        return done
