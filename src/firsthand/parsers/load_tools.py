"""vmstat, mpstat and iostat."""

import re
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from firsthand.engine.plan import Cell, Column, Row
from firsthand.parsers.result import Parsed
from firsthand.parsers.sysstat import CLOCK, is_json, label_clock, read_json
from firsthand.parsers.table import KIB, Layout, dropped, named, read_tables


def _label_vmstat_time(header: str) -> str:
    """With -t, the date and time stand under the name of their zone."""
    return re.sub(r"(?<=\s)(?:[A-Z]{3,5}|[+-]\d{2,4})\s*$", "time", header)


# Memory columns are left out: `vmstat -S` changes their unit without saying so.
VMSTAT = Layout(
    tool="vmstat",
    example="vmstat 1 3",
    header=r"^\s*r\s+b\s",
    breaks=r"^\s*-*procs",
    relabel=_label_vmstat_time,
    columns={
        **named("runnable", Cell.INTEGER, "r"),
        **named("blocked", Cell.INTEGER, "b"),
        **named("context_switches_per_s", Cell.INTEGER, "cs"),
        **named("user_percent", Cell.NUMBER, "us"),
        **named("system_percent", Cell.NUMBER, "sy"),
        **named("idle_percent", Cell.NUMBER, "id"),
        **named("iowait_percent", Cell.NUMBER, "wa"),
        **named("steal_percent", Cell.NUMBER, "st"),
        **dropped(Cell.INTEGER, "swpd free buff cache inact active si so bi bo in gu"),
        **dropped(Cell.REST, "time"),
    },
    key=("runnable", "idle_percent"),
)

MPSTAT = Layout(
    tool="mpstat",
    example="mpstat -P ALL 1 3",
    header=r"\s(?:CPU|NODE)\s.*(?:%idle|/s)",
    breaks=r"^Linux ",
    skip=rb"\s*[^\d\s]",
    # With -T the row for all CPUs leaves three cells empty, so they are read as part of the name.
    relabel=lambda header: label_clock(header, "CPU|NODE").replace(
        "CPU CORE SOCK NODE", "CPU+".ljust(18)
    ),
    wanted=lambda labels: bool(labels & {"CPU", "CPU+"}) and "%idle" in labels,
    columns={
        **CLOCK,
        **named("cpu", Cell.WORD, "CPU"),
        **named("cpu", Cell.REST, "CPU+"),
        **named("user_percent", Cell.NUMBER, "%usr %user"),
        **named("nice_percent", Cell.NUMBER, "%nice"),
        **named("system_percent", Cell.NUMBER, "%sys %system"),
        **named("iowait_percent", Cell.NUMBER, "%iowait"),
        **named("irq_percent", Cell.NUMBER, "%irq"),
        **named("softirq_percent", Cell.NUMBER, "%soft"),
        **named("steal_percent", Cell.NUMBER, "%steal"),
        **named("idle_percent", Cell.NUMBER, "%idle"),
        **dropped(Cell.NUMBER, "%guest %gnice intr/s"),
    },
    key=("cpu", "idle_percent", "time"),
)
_MPSTAT_NODES = replace(
    MPSTAT,
    wanted=lambda labels: labels >= {"NODE", "%idle"},
    columns={**MPSTAT.columns, **named("node", Cell.WORD, "NODE")},
    key=(*MPSTAT.key, "node"),
)
_MPSTAT_JSON = {"cpu": "CPU"} | {
    key: f"%{key}" for key in ("usr", "nice", "sys", "iowait", "irq", "soft", "steal", "idle")
}


def _rates(name: str, letter: str, word: str) -> dict[str, Column]:
    return {
        **named(name, Cell.NUMBER, f"{letter}kB/s kB_{word}/s", KIB),
        **named(name, Cell.NUMBER, f"{letter}MB/s MB_{word}/s", KIB**2),
        **named(name, Cell.NUMBER, f"{letter}GB/s GB_{word}/s", KIB**3),
        **named(name, Cell.NUMBER, f"{letter}sec/s Blk_{word}/s", 512),
    }


_OTHER_SIZES = re.compile(r"(?:[kMG]B|Blk)_(?:read|wrtn|dscd|w\+d)(?:/s)?|d?(?:[kMG]B|sec)/s")

IOSTAT = Layout(
    tool="iostat",
    example="iostat -dx 1 3",
    header=r"^\s*Device:?\s|/s\s.*\sDevice:?\s*$|%util\s+Device:?\s*$",
    breaks=r"^\s*avg-cpu:|^Linux ",
    skip=rb"\s*(?:Time: )?\d+[-/.:]\d+[-/.:]\d+",  # the line that -t adds
    wraps=True,
    columns={
        **named("device", Cell.WORD, "Device Device:"),
        **_rates("read_bytes_per_s", "r", "read"),
        **_rates("write_bytes_per_s", "w", "wrtn"),
        **named("util_percent", Cell.NUMBER, "%util"),
        **named("transfers_per_s", Cell.NUMBER, "tps"),
        **named("reads_per_s", Cell.NUMBER, "r/s"),
        **named("writes_per_s", Cell.NUMBER, "w/s"),
        **named("await_ms", Cell.NUMBER, "await"),
        **named("read_await_ms", Cell.NUMBER, "r_await"),
        **named("write_await_ms", Cell.NUMBER, "w_await"),
        **named("queue", Cell.NUMBER, "aqu-sz avgqu-sz"),
        **dropped(Cell.NUMBER, "rrqm/s wrqm/s drqm/s rqm/s %rrqm %wrqm %drqm d/s f/s"),
        **dropped(Cell.NUMBER, "d_await f_await svctm"),
        **dropped(Cell.NUMBER, "avgrq-sz areq-sz rareq-sz wareq-sz dareq-sz", KIB),
    },
    unknown=lambda label: Column("", Cell.NUMBER, KIB) if _OTHER_SIZES.fullmatch(label) else None,
    key=("device", "read_bytes_per_s", "write_bytes_per_s", "util_percent"),
    extra={"sample": 0},
)
_IOSTAT_JSON = {"disk_device": "Device", "util": "%util"}


def parse_vmstat(data: bytes) -> Parsed:
    return read_tables(VMSTAT, data)


def parse_mpstat(data: bytes) -> Parsed:
    if is_json(data):
        parsed = read_json(MPSTAT, data, _MPSTAT_JSON)
    else:
        by_cpu = re.search(rb"\sCPU\s[^\n]{0,200}%idle", data)
        parsed = read_tables(MPSTAT if by_cpu else _MPSTAT_NODES, data)
    sample, time = -1, None
    for row in parsed.rows:
        sample, time = sample + (row["time"] != time), row["time"]
        row.update(cpu=row["cpu"] and row["cpu"].split()[0], sample=sample)
    return parsed


def parse_iostat(data: bytes) -> Parsed:
    """One row for each device and sample; --pretty spreads that over several tables."""
    if is_json(data):
        return read_json(IOSTAT, data, _IOSTAT_JSON)
    parsed = read_tables(IOSTAT, data)
    rows: list[Row] = []
    for _, group in groupby(parsed.rows, itemgetter("sample")):
        taken = list(group)
        devices = set(map(itemgetter("device"), taken))
        rows += taken if len(devices) == len(taken) else _joined(taken)
    return replace(parsed, rows=rows)


def _joined(rows: list[Row]) -> list[Row]:
    kept = []
    latest: dict[str, Row] = {}
    for row in rows:
        known = latest.get(row["device"])
        if not (known and _completes(known, row)):  # with -g a device may be listed twice
            latest[row["device"]] = row
            kept.append(row)
    return kept


def _completes(known: Row, row: Row) -> bool:
    fresh = {k: v for k, v in row.items() if v is not None and k not in ("sample", "device")}
    if fits := all(known[name] is None for name in fresh):
        known.update(fresh)
    return fits
