"""df and free."""

import re
from dataclasses import replace

from firsthand.core.errors import InputError
from firsthand.engine.plan import Cell, Column
from firsthand.parsers.result import Parsed
from firsthand.parsers.table import KIB, Layout, dropped, named, read_tables

_BLOCKS = re.compile(r"(\d{1,9})([KkMGT]?)(i?B?)-blocks")


def _df(unit: float) -> Layout:
    return Layout(
        tool="df",
        example="df -Pk",
        header=r"Mounted on(?:\s|$)",
        skip=rb"df: ",
        relabel=lambda header: header.replace("Mounted on", "Mounted_on"),
        wraps=True,
        columns={
            **named("filesystem", Cell.REST, "Filesystem"),
            **named("type", Cell.WORD, "Type"),
            **named("mount", Cell.REST, "Mounted_on"),
            **named("size_bytes", Cell.BYTES, "Size", unit),
            **named("used_bytes", Cell.BYTES, "Used", unit),
            **named("available_bytes", Cell.BYTES, "Avail Available", unit),
            **named("used_percent", Cell.NUMBER, "Use% Capacity"),
            **named("inodes", Cell.BYTES, "Inodes", 1),
            **named("inodes_used", Cell.BYTES, "IUsed", 1),
            **dropped(Cell.NUMBER, "IFree", 1),
            **dropped(Cell.NUMBER, "IUse%"),
        },
        unknown=lambda label: (
            Column("size_bytes", Cell.BYTES, unit) if _BLOCKS.fullmatch(label) else None
        ),
        key=("mount", "size_bytes", "used_bytes", "available_bytes"),
    )


def parse_df(data: bytes) -> Parsed:
    unit = 1.0
    if blocks := _BLOCKS.search(data[:4000].decode(errors="replace")):
        power = " KMGT".index(blocks[2].upper() or " ")
        unit = int(blocks[1]) * (1000 if blocks[3] == "B" else 1024) ** power
    parsed = read_tables(_df(unit), data)
    rows = [row for row in parsed.rows if row["mount"] != "-"]  # the line that --total adds
    if rows and not data[-1:].isspace():
        # A path cut short is often another mount's path.
        mount = rows[-1]["mount"]
        if any(row["mount"] == mount for row in rows[:-1]) or mount[1:].endswith("/"):
            notes = (*parsed.notes, "The last line was cut short.")
            return Parsed("lenient", rows[:-1], notes)
    return replace(parsed, rows=rows)


_FREE_COMMAND = re.compile(rb"(?m)(?:^|[$#%>] *)(?:sudo )?(?:/\S+/)?free((?: +(?:-\S+|\d+))*) *$")
_FREE_POWERS = {"bytes": 0, "kibi": 1, "mebi": 2, "gibi": 3, "tebi": 4}
_FREE_DECIMAL = {"kilo": 1, "mega": 2, "giga": 3, "tera": 4}
_LEAST_KIB = 256 * 1024


def _free(unit: float) -> Layout:
    def pad(body: bytes) -> bytes:
        """The Swap row stops after three cells, so fill it up to the length of the Mem row."""
        memory = re.search(rb"Mem:.*", body)
        empty = b" -" * (len(memory[0].split()) - 4 if memory else 0)
        return re.sub(rb"(?m)Swap:(?:[ \t]+\S+){3}(?=[ \t]*$)", rb"\g<0>" + empty, body)

    return Layout(
        tool="free",
        example="free -k",
        header=r"^\s*total\s+used\s+free\b",
        relabel=lambda header: "@ " + (header[2:] if header.startswith("  ") else header),
        prepare=pad,
        columns={
            **named("kind", Cell.WORD, "@"),
            **named("total_bytes", Cell.BYTES, "total", unit),
            **named("used_bytes", Cell.BYTES, "used", unit),
            **named("free_bytes", Cell.BYTES, "free", unit),
            **named("shared_bytes", Cell.BYTES, "shared", unit),
            **named("available_bytes", Cell.BYTES, "available", unit),
            **dropped(Cell.NUMBER, "buff/cache buffers cache cached", unit),
        },
        key=("kind", "total_bytes"),
        skip=rb"\s*(?:-/\+|Total:|Low:|High:|Comm:)",
    )


def parse_free(data: bytes) -> Parsed:
    parsed = read_tables(_free(_free_unit(data)), data)
    rows = [row | {"kind": row["kind"].rstrip(":").lower()} for row in parsed.rows]
    rows = [row for row in rows if row["kind"] in ("mem", "swap")]
    if not rows:
        raise InputError("The free report has no Mem: or Swap: row. Run `LC_ALL=C free -k`.")
    return replace(parsed, rows=rows)


def _free_unit(data: bytes) -> float:
    """free doesn't print its unit, so take it from the command line or from the values."""
    if command := _FREE_COMMAND.search(data[:4000]):
        flags = command[1].decode(errors="replace").split()
        base, power = 1000 if "--si" in flags else 1024, 1
        for flag in flags:
            if flag[2:] in _FREE_DECIMAL:
                base, power = 1000, _FREE_DECIMAL[flag[2:]]
            elif flag.startswith("--"):
                power = _FREE_POWERS.get(flag[2:], power)
            else:
                power = next(("bkmg".index(c) for c in flag if c in "bkmg"), power)
        return float(base**power)
    memory = re.search(rb"Mem:((?:[ \t]+\d{1,18}\b){3,})", data)
    values = [int(word) for word in memory[1].split()] if memory else []
    if values and values[0] < _LEAST_KIB:
        raise InputError(
            f"free prints no unit, and a total of {values[0]} could be KiB, MiB or GiB. Put the "
            "command on a line above its output (such as `$ free -m`), or use `free -h`."
        )
    in_bytes = values and values[0] >= 2**28 and not any(value % 1024 for value in values)
    return 1 if in_bytes else KIB
