"""Finds the `temporal` program: on PATH, in the cache, or from conda-forge."""

import fcntl
import os
import shutil
from pathlib import Path

import structlog

from firsthand.config.environment import cache
from firsthand.core.errors import InputError
from firsthand.temporal.embedded.locks import lock

_PACKAGE = "temporalio-cli >=1.7,<2"


def find() -> Path | None:
    found = shutil.which("temporal") or shutil.which("temporal", path=cache() / "bin")
    return Path(found) if found else None


async def ensure() -> Path:
    if found := find():
        return found
    structlog.get_logger().info("Downloading the Temporal server from conda-forge, once")
    target = cache() / "bin" / "temporal"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (cache() / "download.lock").open("a") as turn:
            await lock(turn, fcntl.LOCK_EX)
            if not find():
                await _install(target, cache() / "download")
    except Exception as error:  # py-rattler's errors have no common base
        raise InputError(
            f"The Temporal server could not be downloaded to {target.parent} ({error}). Put the "
            "`temporal` CLI on PATH, or set TEMPORAL_ADDRESS to a server."
        ) from None
    return target


async def _install(target: Path, scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed command left
    try:
        scratch.mkdir()
        # Moved in whole, so that an interrupted download leaves nothing broken.
        os.replace(await _download(scratch), target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


async def _download(scratch: Path) -> Path:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [_PACKAGE],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, scratch / "env", cache_dir=scratch / "packages", show_progress=False
    )
    return (scratch / "env" / "bin" / "temporal").resolve()
