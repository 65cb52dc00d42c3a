"""The pure-Python engine. Each module mirrors the file of the same name in native/."""

from firsthand.engine.twin.logs import find_lines, read_log
from firsthand.engine.twin.series import align, onsets
from firsthand.engine.twin.table import read_table
from firsthand.engine.twin.templates import group_log

__all__ = ["align", "find_lines", "group_log", "onsets", "read_log", "read_table"]
