"""df and free."""

import math
import re
from dataclasses import replace

from firsthand.core.errors import InputError
from firsthand.engine.plan import Cell, Column, Row
from firsthand.parsers.result import Parsed
from firsthand.parsers.table import KIB, Layout, dropped, named, read_tables

_BLOCKS = re.compile(r"(\d{1,9}(?:[.,]\d)?)([KkMGTP]?)(i?B?)-blocks")
_DF_DECIMAL = re.compile(rb"\bdf(?: +[^\s|;&]+){0,8}? +(?:-[a-zA-Z]{0,9}H|--si)")
_HEAD = 4000  # bytes in which a command line is looked for


def _df(blocks: float | None) -> Layout:
    unit = blocks or 1.0
    return Layout(
        tool="df",
        example="df -Pk",
        header=r"Mounted on(?:\s|$)",
        skip=rb"df: ",
        relabel=lambda header: header.replace("Mounted on", "Mounted_on"),
        # With -BMB each cell repeats the header's unit, which is not a power of 1,024.
        prepare=lambda body: (
            re.sub(rb"(?<= )(\d+)[kMGTP]B(?= )", rb"  \1", body) if blocks else body
        ),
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
    labels = set(re.findall(rb"(?<!\S)\d\S{0,15}-blocks", data))
    found = (_BLOCKS.fullmatch(label.decode(errors="replace")) for label in labels)
    unit = _one_unit("df", {_block_size(*blocks.groups()) for blocks in found if blocks})
    parsed = read_tables(_df(unit), data)
    rows = [row for row in parsed.rows if row["mount"] != "-"]  # the line that --total adds
    if not unit and _DF_DECIMAL.search(data[:_HEAD]):
        rows = list(map(_in_powers_of_1000, rows))
    # Another tool's rows, pasted below, may have as many numbers.
    mounted = [row for row in rows if (row["mount"] or "").startswith("/")]
    if strays := len(rows) - len(mounted):
        if not mounted:
            raise InputError("No row of the df report names a mount point. Run `LC_ALL=C df -Pk`.")
        rows, note = mounted, f"{strays} line(s) named no mount point."
        parsed = Parsed("lenient", rows, (*parsed.notes, note))
    if rows and not data[-1:].isspace():
        # A path cut short is often another mount's path.
        mount = rows[-1]["mount"]
        if any(row["mount"] == mount for row in rows[:-1]) or mount[1:].endswith("/"):
            notes = (*parsed.notes, "The last line was cut short.")
            return Parsed("lenient", rows[:-1], notes)
    return replace(parsed, rows=rows)


def _block_size(count: str, prefix: str, suffix: str) -> float:
    power = " KMGTP".index(prefix.upper() or " ")
    return float(count.replace(",", ".")) * math.pow(1000 if suffix == "B" else 1024, power)


def _one_unit(tool: str, units: set[float]) -> float | None:
    if len(units) > 1:
        raise InputError(f"This holds {tool} reports in different units. Give one at a time.")
    return next(iter(units), None)


def _in_powers_of_1000(row: Row) -> Row:
    """For sizes that were printed short, and whose suffixes were read as powers of 1,024."""
    return row | {
        name: round(size / 1.024 ** ((size.bit_length() - 1) // 10))
        for name, size in row.items()
        if name.endswith("_bytes") and size
    }


# With options it may stand anywhere: after any prompt, in a pipe, inside `ssh` or `watch`. Without
# them it could be any sentence's last word. A word processor makes dashes of the hyphens.
_FREE_COMMAND = re.compile(
    r"(?m)(?<![\w-])free((?: +[-\u2013\u2014]{1,2}[a-zA-Z][\w=.]*(?: +\d[\d.]*)?){1,9})"
    r"|(?:^|[$#%>] ?)(?:sudo )?(?:/[\w/]{1,40}/)?free *$"
)
_FREE_POWERS = {"bytes": 0, "kibi": 1, "mebi": 2, "gibi": 3, "tebi": 4, "pebi": 5}
_FREE_POWERS |= {"b": 0, "k": 1, "m": 2, "g": 3}
_FREE_DECIMAL = {"kilo": 1, "mega": 2, "giga": 3, "tera": 4, "peta": 5}
_LEAST_KIB = 256 * 1024
_SURELY_KIB = 2 * 1024**2  # as MiB it would be 2 TiB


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
    commands = [
        _free_options(options)
        for options in set(_FREE_COMMAND.findall(data.decode(errors="replace")))
    ]
    stated = _one_unit("free", {_stated_unit(each) for each in commands if not _is_short(each)})
    unit, notes = (stated, ()) if stated else _likely_unit(data)
    parsed = read_tables(_free(unit), data)
    rows = [row | {"kind": row["kind"].rstrip(":").lower()} for row in parsed.rows]
    rows = [row for row in rows if row["kind"] in ("mem", "swap")]
    if not rows:
        raise InputError("The free report has no Mem: or Swap: row. Run `LC_ALL=C free -k`.")
    if commands and all(_is_short(each) and "si" in each for each in commands):
        rows = list(map(_in_powers_of_1000, rows))
    return replace(parsed, rows=rows, notes=(*parsed.notes, *notes))


def _free_options(text: str) -> list[str]:
    """Long ones by name, and short ones by letter."""
    known = {*_FREE_POWERS, *_FREE_DECIMAL, "si", "human"}
    return [
        option
        for dashes, word in re.findall(r"([-\u2013\u2014]+)([a-zA-Z]+)", text)
        for option in ([word] if word in known or dashes in ("--", "\u2014") else word)
    ]


def _is_short(options: list[str]) -> bool:
    return "h" in options or "human" in options


def _stated_unit(options: list[str]) -> float:
    base, power = 1000 if "si" in options else 1024, 1
    for option in options:
        if option in _FREE_DECIMAL:
            base, power = 1000, _FREE_DECIMAL[option]
        else:
            power = _FREE_POWERS.get(option, power)
    return float(base**power)


def _likely_unit(data: bytes) -> tuple[float, tuple[str, ...]]:
    """free doesn't print its unit, so with no command line only the values can tell."""
    memory = re.search(rb"Mem:((?:[ \t]+\d{1,18}\b){3,})", data)
    values = [int(word) for word in memory[1].split()] if memory else []
    fix = "Put the command on a line above its output (such as `$ free -m`), or use `free -h`."
    if values and values[0] < _LEAST_KIB:
        raise InputError(
            f"free prints no unit, and a total of {values[0]} could be KiB, MiB or GiB. {fix}"
        )
    if values and values[0] < _SURELY_KIB:
        return KIB, (f"free prints no unit, so this was read as KiB, though it may be MiB. {fix}",)
    in_bytes = values and values[0] >= 2**28 and not any(value % 1024 for value in values)
    return 1 if in_bytes else KIB, ()
