"""Tells Firsthand's own processes from the host's, without going by their names.

Each of them holds one anonymous file open, which shows in /proc. Children get it only when it is
passed on purpose, so a user's subprocess is never taken for Firsthand's.
"""

import os
from functools import cache

_NAME = "firsthand-own"
LINK = f"/memfd:{_NAME} (deleted)"


@cache
def marker() -> tuple[int, ...]:
    """Marks this process, and gives the `pass_fds` that mark a child."""
    return (os.memfd_create(_NAME),) if hasattr(os, "memfd_create") else ()
