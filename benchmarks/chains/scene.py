"""What a fault works on: a fresh stack under traffic."""

import time
from typing import Any

from chains.cases import Place
from chains.truths import SERVICE, endpoint
from support.faults import Lab
from support.stack import Load, Stack

_HEALTHY_SECONDS = 1


class Scene:
    def __init__(self, lab: Lab, logs: bool) -> None:
        self.lab, self.logs = lab, logs
        self.depends_on: list[str] = []

    def start(self, paths: list[str] | None = None, rate: int = 20, **options: Any) -> Stack:
        """`build`, then `serve`."""
        self.build(**options)
        self.serve(paths, rate)
        return self.stack

    def build(self, **options: Any) -> Stack:
        self.stack = Stack(self.lab, **options)
        return self.stack

    def serve(self, paths: list[str] | None = None, rate: int = 20) -> None:
        """Starts the traffic, and sees that it is healthy."""
        self.load: Load = self.stack.load(paths, rate)
        time.sleep(_HEALTHY_SECONDS)
        failed = self.load.failed()
        assert self.load.results() and not failed, f"it was not healthy at first: {failed[:3]}"

    def front(self) -> list[Place]:
        """What every request passes through."""
        return [SERVICE, *map(endpoint, [self.stack.proxy, *self.stack.apps])]

    def config(self) -> str:
        return self.stack.toml(self.logs, self.depends_on)
