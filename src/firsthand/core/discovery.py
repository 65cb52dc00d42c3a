"""Finds what is installed: by entry point, and by being a file in a package."""

import importlib
import pkgutil
from importlib.metadata import entry_points
from typing import Any

from firsthand.core.errors import InputError


def load_group(group: str) -> dict[str, Any]:
    """What the entry points of a group name, in the order of their names."""
    found: dict[str, Any] = {}
    for point in sorted(entry_points(group=group), key=lambda point: point.name):
        package = point.dist.name if point.dist else point.module
        if point.name in found:
            raise InputError(
                f"Two packages add {point.name!r} to {group}. Uninstall {package} or the other."
            )
        try:
            found[point.name] = point.load()
        except Exception as error:
            raise InputError(
                f"{point.name!r} in {group} can't be loaded ({type(error).__name__}: {error}). "
                f"Mend or uninstall the package {package}."
            ) from error
    return found


def import_submodules(package: str) -> None:
    """Imports every module below a package, so that each can register itself."""
    path = importlib.import_module(package).__path__
    for module in pkgutil.walk_packages(path, f"{package}."):
        importlib.import_module(module.name)
