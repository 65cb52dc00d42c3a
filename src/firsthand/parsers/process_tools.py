"""top, ps and pidstat."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from firsthand.core.errors import InputError
from firsthand.engine.plan import Cell, Row
from firsthand.parsers import busybox
from firsthand.parsers.result import Parsed
from firsthand.parsers.sysstat import CLOCK, is_json, label_clock, read_json
from firsthand.parsers.table import KIB, Layout, dropped, named, read_tables

_PROCESS = {
    **named("pid", Cell.INTEGER, "PID"),
    **named("ppid", Cell.INTEGER, "PPID"),
    **named("user", Cell.WORD, "USER"),
    **named("command", Cell.REST, "COMMAND CMD"),
    **named("state", Cell.WORD, "S STAT"),
    **named("cpu_percent", Cell.NUMBER, "%CPU"),
    **named("mem_percent", Cell.NUMBER, "%MEM"),
    **named("rss_bytes", Cell.BYTES, "RES RSS RSZ", KIB),
    **named("threads", Cell.INTEGER, "nTH NLWP THCNT"),
}

TOP = Layout(
    tool="top",
    example="top -b -n 2 -w 512",
    header=r"^\s*(?:[%A-Za-z][^\s:]*\s+)*PID(?:\s+[%A-Za-z][^\s:]*)*\s*$",
    breaks=r"^\s*(?:top - |Mem: )",
    columns={
        **_PROCESS,
        **dropped(Cell.NUMBER, "VIRT VSZ SHR SWAP CODE DATA USED nMaj nMin nDRT vMj vMn", KIB),
        **dropped(
            Cell.NUMBER, "RSan RSfd RSlk RSsh PSS PSan PSfd PSsh USS ioR ioW ioRop ioWop", KIB
        ),
        **dropped(Cell.NUMBER, "NI P CPU %VSZ %CUU %CUC UID RUID SUID GID PGRP TPGID SID TGID"),
        **dropped(Cell.NUMBER, "OOMa OOMs NU LOGID AGID AGNI"),
        **dropped(Cell.WORD, "PR TIME TIME+ RUSER SUSER GROUP TTY WCHAN Flags LXC STARTED ELAPSED"),
        **dropped(Cell.WORD, "nsIPC nsMNT nsNET nsPID nsUSER nsUTS nsCGROUP nsTIME"),
        **dropped(Cell.REST, "CGROUPS CGNAME SUPGIDS SUPGRPS ENVIRON EXE"),
    },
    key=("pid", "command", "cpu_percent", "mem_percent", "rss_bytes"),
    wanted=lambda labels: "%CPU" in labels and not labels & {"START", "%usr"},
    relabel=busybox.relabel_top,
    mend=busybox.top_rows,
    extra={"sample": 0},
)

PS = Layout(
    tool="ps",
    example="ps aux",
    header=TOP.header,
    columns={
        **_PROCESS,
        **named("user", Cell.WORD, "UID"),
        **dropped(Cell.NUMBER, "C NI PRI SZ F LWP SPID TID TGID PGID SID TPGID PSR RTPRIO GID"),
        **dropped(Cell.NUMBER, "VSZ", KIB),
        **dropped(Cell.NUMBER, "SESS MAJFL MINFL MAJFLT MINFLT TRS DRS SIZE EUID RUID"),
        **dropped(Cell.WORD, "TTY TT TIME START STIME ELAPSED WCHAN ADDR CLS GROUP RUSER EUSER"),
        **dropped(Cell.WORD, "LABEL UNIT RGROUP"),
        **dropped(Cell.REST, "STARTED CGROUP"),
    },
    key=("pid", "command"),
    wanted=lambda labels: bool(labels & {"COMMAND", "CMD"}) and "TIME+" not in labels,
    mend=busybox.ps_rows,
)

PIDSTAT = Layout(
    tool="pidstat",
    example="pidstat 1 3",
    header=r"\s(?:PID|TID)\s.*\sCommand\s*$",
    breaks=r"^Linux ",
    skip=rb"\s*[^\d\s]",  # "Average:", in any language, is no sample
    relabel=lambda header: label_clock(header, r"UID|USER|PID|TGID|TID"),
    columns={
        **CLOCK,
        **named("pid", Cell.INTEGER, "PID TGID"),
        **named("command", Cell.REST, "Command"),
        **named("user", Cell.WORD, "UID USER"),
        **named("cpu_percent", Cell.NUMBER, "%CPU"),
        **named("user_percent", Cell.NUMBER, "%usr %user"),
        **named("system_percent", Cell.NUMBER, "%system"),
        **named("wait_percent", Cell.NUMBER, "%wait"),
        **named("mem_percent", Cell.NUMBER, "%MEM"),
        **named("rss_bytes", Cell.BYTES, "RSS", KIB),
        **named("read_bytes_per_s", Cell.NUMBER, "kB_rd/s", KIB),
        **named("write_bytes_per_s", Cell.NUMBER, "kB_wr/s", KIB),
        **named("threads", Cell.INTEGER, "threads"),
        **dropped(Cell.NUMBER, "VSZ StkSize StkRef kB_ccwr/s", KIB),
        **dropped(Cell.NUMBER, "TID %guest CPU minflt/s majflt/s iodelay cswch/s nvcswch/s fd-nr"),
        **dropped(Cell.NUMBER, "prio usr-ms system-ms guest-ms minflt-nr majflt-nr"),
        **dropped(Cell.WORD, "policy"),
    },
    key=("pid", "command", "cpu_percent", "time"),
    extra={"sample": 0},
)
_PIDSTAT_JSON = {
    "cmd": "Command", "cpu": "%CPU", "usr": "%usr", "system": "%system", "wait": "%wait",
    "MEM": "%MEM",
}  # fmt: skip

_TREE = re.compile(r"^(?:[|`\\ ]*(?:`-|\\_) )")


def parse_top(data: bytes) -> Parsed:
    return _without_tree(read_tables(TOP, data), data)


def parse_ps(data: bytes) -> Parsed:
    return _without_tree(read_tables(PS, data), data)


def _without_tree(parsed: Parsed, data: bytes) -> Parsed:
    for row in parsed.rows if b"`" in data or b"\\" in data else ():
        if row["command"] and row["command"][0] in "|`\\":
            row["command"] = _TREE.sub("", row["command"])
    return parsed


def parse_pidstat(data: bytes) -> Parsed:
    """One row for each process and sample, joined across pidstat's tables. Threads are left out."""
    parsed = (
        read_json(PIDSTAT, data, _PIDSTAT_JSON) if is_json(data) else read_tables(PIDSTAT, data)
    )
    rows: list[Row] = []
    for sample, (_, group) in enumerate(groupby(parsed.rows, itemgetter("time"))):
        taken = list(group)
        if taken[0]["sample"] != sample or taken[-1]["sample"] != sample:
            for row in taken:
                row["sample"] = sample
        pids = set(map(itemgetter("pid"), taken))
        rows += taken if len(pids) == len(taken) and None not in pids else _joined(taken)
    if not rows:
        raise InputError("The pidstat report lists threads but no process. Run it without -t.")
    return replace(parsed, rows=rows)


def _joined(rows: list[Row]) -> Iterable[Row]:
    by_pid: dict[int | None, Row] = {}
    for row in rows:
        known = by_pid.setdefault(row["pid"], row)
        if known is not row:
            known.update({name: value for name, value in row.items() if known[name] is None})
    by_pid.pop(None, None)
    return by_pid.values()
