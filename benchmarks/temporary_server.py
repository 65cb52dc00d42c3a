"""A Temporal server for a benchmark that has no event loop of its own."""

import asyncio
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from firsthand.temporal.embedded.server import embedded_server


@contextmanager
def temporary_server() -> Iterator[str]:
    """Gives its address."""
    with tempfile.TemporaryDirectory() as home, asyncio.Runner() as loop:
        server = embedded_server(Path(home))
        address = loop.run(server.__aenter__()).address
        try:
            yield address
        finally:
            loop.run(server.__aexit__(None, None, None))
