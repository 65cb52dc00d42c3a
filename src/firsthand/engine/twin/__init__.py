"""The pure-Python engine. Its modules mirror those in native/."""

from firsthand.engine.twin.logs import LogFilter, find_lines, is_plain, last_stamp, read_log
from firsthand.engine.twin.series import align, onsets
from firsthand.engine.twin.table import read_table
from firsthand.engine.twin.templates import group_log

__all__ = [
    "LogFilter",
    "align",
    "find_lines",
    "group_log",
    "is_plain",
    "last_stamp",
    "onsets",
    "read_log",
    "read_table",
]
