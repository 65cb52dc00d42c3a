"""The pure-Python engine. Its modules mirror those in native/."""

from firsthand.engine.pure_python.log_filter import (
    LogFilter,
    find_lines,
    is_plain,
    last_stamp,
    read_log,
)
from firsthand.engine.pure_python.series import align, onsets
from firsthand.engine.pure_python.table import read_table
from firsthand.engine.pure_python.templates import group_log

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
