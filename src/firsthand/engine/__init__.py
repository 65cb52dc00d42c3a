"""Chooses the C++ engine, or the pure-Python engine where that can't be loaded."""

import importlib
import logging
import os
from functools import cache
from typing import cast

from firsthand.engine import pure_python
from firsthand.engine.plan import Engine


@cache
def engine() -> Engine:
    if os.environ.get("FIRSTHAND_ENGINE") == "python":
        return pure_python
    try:
        return cast(Engine, importlib.import_module("firsthand.engine._native"))
    except ImportError as error:
        logging.getLogger("firsthand").warning(
            "Firsthand's native module is not available (%s), so the slower pure-Python engine "
            "is in use. To build it, install a C++17 compiler and Python's headers, and reinstall.",
            error,
        )
        return pure_python


def is_native() -> bool:
    return engine() is not cast(Engine, pure_python)
