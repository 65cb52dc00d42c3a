import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firsthand import InputError, parse
from firsthand.parsers import MAX_BYTES, PARSERS

K, M, G = 2**10, 2**20, 2**30

# Each tool's report, the fields to look at, and what they hold.
REPORTS = {
    "top": (
        """\
top - 10:00:01 up 3 days,  1 user,  load average: 1.50, 0.70, 0.30
Tasks:   3 total,   1 running,   2 sleeping,   0 stopped,   0 zombie
MiB Mem :   7900.0 total,   1000.0 free,   5000.0 used,   1900.0 buff/cache

    PID USER      PR  NI    VIRT    RES    SHR S  %CPU  %MEM     TIME+ COMMAND
   4242 www-dat+  20   0   12.5g   1.5g  20480 R 187.5  19.4  41:02.11 Web Content
     17 root      rt   0       0      0      0 S   0.3   0.0   0:00.40 migration/0
""",
        "pid command cpu_percent mem_percent rss_bytes",
        [(4242, "Web Content", 187.5, 19.4, 1.5 * G), (17, "migration/0", 0.3, 0, 0)],
    ),
    "pidstat": (
        """\
Linux 6.1.0 (web-1) \t03/02/2026 \t_x86_64_\t(2 CPU)

10:00:01 AM   UID       PID    %usr %system  %guest   %wait    %CPU   CPU  Command
10:00:02 AM  1000      4242   90.00    7.50    0.00    1.00   97.50     1  tmux: server

10:00:01 AM   UID       PID   kB_rd/s   kB_wr/s kB_ccwr/s iodelay  Command
10:00:02 AM  1000      4242      2.00     -1.00     -1.00       0  tmux: server
10:00:02 AM     0        88      0.00    512.00      0.00       3  jbd2

Durchschn.:   UID       PID    %usr %system  %guest   %wait    %CPU   CPU  Command
Durchschn.:  1000      4242   90.00    7.50    0.00    1.00   97.50     -  tmux: server
""",
        "pid command cpu_percent write_bytes_per_s",
        [(4242, "tmux: server", 97.5, None), (88, "jbd2", None, 512 * K)],
    ),
    "ps": (
        """\
    PID                  STARTED COMMAND         %CPU   RSS
      1 Mon Mar  2 09:00:00 2026 init             0.0  1200
1234567 Mon Mar  2 09:30:00 2026 worker 12       99.5 88000
""",
        "pid command cpu_percent rss_bytes",
        [(1, "init", 0, 1200 * K), (1234567, "worker 12", 99.5, 88000 * K)],
    ),
    "vmstat": (
        """\
procs -----------memory---------- ---swap-- -----io---- -system-- -------cpu-------
 r  b   swpd   free   buff  cache   si   so    bi    bo   in   cs us sy id wa st gu
 3  0      0 12345678 10000 12345678    0    0     5     9  100  200 40  5 43  0 12 10
12  1      0 800000  10000 900000    0    0     0     0  100  200 80  9  0  1 10 10
""",
        "runnable idle_percent steal_percent",
        [(3, 43, 12), (12, 0, 10)],
    ),
    "iostat": (
        """\
03/02/2026 10:00:01 AM
avg-cpu:  %user   %nice %system %iowait  %steal   %idle
           1.00    0.00    2.00   30.00    0.00   67.00

Device:           r/s     w/s    rMB/s    wMB/s   await  %util
nvme0n1         10.00  900.00     0.50   120.25    8.00  98.70
vg-a-rather-long-name
                 0.00    1.00     0.00     0.25    1.00  10.25
""",
        "device read_bytes_per_s write_bytes_per_s util_percent",
        [("nvme0n1", 0.5 * M, 120.25 * M, 98.7), ("vg-a-rather-long-name", 0, 0.25 * M, 10.25)],
    ),
    "mpstat": (
        """\
10:00:01     CPU CORE SOCK NODE    %usr   %nice    %sys %iowait  %steal   %idle
10:00:02     all                  50.00    0.00    1.00    0.00    2.50   46.50
10:00:02       1    1    0    0   99.00    0.00    0.75    0.00    0.00    0.25
""",
        "cpu user_percent idle_percent",
        [("all", 50, 46.5), ("1", 99, 0.25)],
    ),
    "df": (
        """\
Filesystem     Type 1K-blocks    Used Available Use% Mounted on
/dev/mapper/vg-a-rather-long-name
               ext4   1000000  950000         0 100% /
df: /mnt/gone: Stale file handle
//nas/my files cifs   2000000  500000   1500000  25% /mnt/my files
""",
        "mount size_bytes used_bytes available_bytes",
        [
            ("/", 10**6 * K, 950000 * K, 0),
            ("/mnt/my files", 2 * 10**6 * K, 500000 * K, 1500000 * K),
        ],
    ),
    "free": (
        """\
               total        used        free      shared  buff/cache   available
Mem:           7.5Gi       2.0Gi       1.0Gi        12Mi       4.5Gi       5.5Gi
Swap:             0B          0B       512Mi
""",
        "kind total_bytes free_bytes available_bytes",
        [("mem", 7.5 * G, G, 5.5 * G), ("swap", 0, 512 * M, None)],
    ),
    "ss": (
        """\
State      Recv-Q Send-Q Local Address:Port Peer Address:PortProcess
LISTEN     129    128             [::]:8080         [::]:*    users:(("my app",pid=4242,fd=3))
CLOSE-WAIT 1      0              [::1]:5000        [::1]:https
""",
        "state recv_queue local_port pid",
        [("LISTEN", 129, 8080, 4242), ("CLOSE-WAIT", 1, 5000, None)],
    ),
}

FORMS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "decimal commas": lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text).encode(),
    "prompts": lambda text: f"ops@web-1:~$ tool 1 2\n{text}ops@web-1:~$ ".encode(),
    "root prompt": lambda text: f"[root@web-1 ~]# tool\n{text}^C\n[root@web-1 ~]# \n".encode(),
    "fenced": lambda text: f"```\n{text}```\n".encode(),
    "invalid utf-8": lambda text: b"caf\xe9 \xff\n" + text.encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "colours": lambda text: re.sub(r"\d+", "\x1b[1m\\g<0>\x1b[0m", text).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "indented": lambda text: re.sub(r"(?m)^(?=.)", "    ", text).encode(),
}


def picked(parsed, fields):
    return [tuple(row[name] for name in fields.split()) for row in parsed.rows]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("tool", REPORTS)
def test_a_report_is_read_however_it_was_saved(tool, form):
    text, fields, expected = REPORTS[tool]
    parsed = parse(tool, FORMS[form](text))
    assert (picked(parsed, fields), parsed.mode) == (expected, "exact")


@pytest.mark.parametrize("tool", REPORTS)
def test_output_cut_at_any_byte_never_gives_a_wrong_number(tool):
    text = REPORTS[tool][0].encode()
    whole = parse(tool, text).rows
    for end in range(len(text)):
        try:
            parsed = parse(tool, text[:end])
        except InputError:
            continue
        for row, right in zip(parsed.rows, whole, strict=False):
            for name, value in row.items():
                # A name at the very end may be short; that is noted, since it can't be known.
                short = isinstance(value, str) and row is parsed.rows[-1] and parsed.notes
                assert value in (None, right[name]) or short, (text[:end], name)


@pytest.mark.parametrize("tool", REPORTS)
@pytest.mark.parametrize("text", ["", " \n", "bash: tool: command not found\n", "\0\1\2"])
def test_what_is_no_report_is_refused_with_a_fix(tool, text):
    with pytest.raises(InputError, match=r"Give|Check"):
        parse(tool, text)


def test_one_tools_report_is_not_taken_for_anothers():
    for tool in REPORTS:
        for other in REPORTS.keys() - {tool} - ({"ps"} if tool == "top" else set()):
            with pytest.raises(InputError):
                parse(tool, REPORTS[other][0])


def test_an_unknown_column_leaves_only_key_fields():
    parsed = parse("top", "  PID USER  GPU%  %CPU COMMAND\n   42 root    80  12.5 train\n")
    assert (parsed.mode, picked(parsed, "pid cpu_percent user rss_bytes")) == (
        "lenient",
        [(42, 12.5, None, None)],
    )
    assert "GPU%" in parsed.notes[0]


def test_stray_words_in_a_header_shift_no_row():
    with pytest.raises(InputError, match="no row"):
        parse("mpstat", REPORTS["mpstat"][0].replace("%idle", "%idle a b c"))


def test_a_row_with_a_cell_missing_is_left_out_and_reported():
    parsed = parse("top", REPORTS["top"][0].replace("20480 ", ""))
    assert (parsed.mode, picked(parsed, "pid")) == ("lenient", [(17,)])


def test_invalid_utf8_in_a_name_costs_no_row():
    assert parse("ps", b"PID CMD\n 1 caf\xe9\n").rows[0]["command"] == "caf\ufffd"


def test_a_forest_shows_plain_commands():
    assert parse("ps", "PID CMD\n  2  |   \\_ sleep 1\n").rows[0]["command"] == "sleep 1"


def test_a_thousands_group_is_not_read_as_a_fraction():
    with pytest.raises(InputError, match="no row"):
        parse(
            "df",
            "Filesystem  1K-blocks  Used Available Use% Mounted on\n/dev/a 11,832 1,000 10,832 "
            "9% /\n",
        )


@pytest.mark.parametrize(
    ("label", "unit"),
    [
        ("1024-blocks", K),
        ("512-blocks", 512),
        ("1M-blocks", M),
        ("1MB-blocks", 10**6),
        ("1B-blocks", 1),
    ],
)
def test_df_takes_its_unit_from_the_header(label, unit):
    parsed = parse(
        "df", f"Filesystem {label} Used Available Capacity Mounted on\n/dev/a 10 4 6 40% /\n"
    )
    assert picked(parsed, "size_bytes used_bytes") == [(10 * unit, 4 * unit)]


def test_df_of_inodes_has_no_sizes():
    parsed = parse("df", "Filesystem  Inodes IUsed IFree IUse% Mounted on\n/dev/a 100 99 1 99% /\n")
    assert picked(parsed, "size_bytes inodes_used") == [(None, 99)]


FREE = "       total   used   free\nMem:   {0}  {1}  {1}\n"


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("$ free -m\n" + FREE.format(7900, 3950), 7900 * M),
        ("\u276f LC_ALL=C free -m | head -2\n" + FREE.format(515000, 9), 515000 * M),
        ("$ ssh a 'free -c 2 -s 0.5 -tm'\n" + FREE.format(515000, 9), 515000 * M),
        ("Every 2.0s: free \u2013m    web-1: Mon\n" + FREE.format(515000, 9), 515000 * M),
        ("$ free -h --si\n" + FREE.format("16G", "1.5G"), 16 * 10**9),
        ("a@b:~$ free -w --giga\n" + FREE.format(8, 4), 8 * 10**9),
        (FREE.format(8089600, 4044801), 8089600 * K),
        (FREE.format(8 * G, 4 * G), 8 * G),
    ],
)
def test_free_finds_its_unit(text, total):
    assert parse("free", text).rows[0]["total_bytes"] == total


def test_free_with_no_clue_to_its_unit_is_refused():
    with pytest.raises(InputError, match="could be KiB, MiB or GiB"):
        parse("free", FREE.format(7900, 3950))


def test_free_says_when_its_unit_is_in_doubt():
    assert "it may be MiB" in parse("free", FREE.format(515000, 257500)).notes[0]


DF = "Filesystem  {}   Used  Avail Use% Mounted on\n/dev/a      {}    0     0  40% /\n"


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("$ df -TH /\n" + DF.format("Size", "1.5G"), 1_500_000_000),
        ("$ df -h /Home\n" + DF.format("Size", "1.5G"), 1536 * M),
        (DF.format("1MB-blocks", "    5120MB"), 5_120_000_000),
        (DF.format("1.5K-blocks", "         10"), 15360),
        (DF.format("Size", "  1M") + "$ free\nMem:        15000  500  500  10  500  900\n", M),
    ],
)
def test_df_as_people_run_and_paste_it(text, size):
    assert picked(parse("df", text), "mount size_bytes") == [("/", size)]


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("df", DF.format("1K-blocks", 2048) + DF.format("1M-blocks", 2)),
        ("free", f"$ free -g\n{FREE.format(8, 4)}$ free -m\n{FREE.format(8192, 4096)}"),
    ],
)
def test_reports_in_different_units_are_refused(tool, text):
    with pytest.raises(InputError, match="different units"):
        parse(tool, text)


def test_input_past_the_limit_is_refused():
    with pytest.raises(InputError, match="over 128 MiB"):
        parse("top", bytes(MAX_BYTES + 1))


@given(st.sampled_from([*PARSERS, "log"]), st.data())
def test_damaged_input_is_read_or_refused_but_never_crashes(tool, data):
    text = REPORTS.get(tool, ('{"alerts": [{"labels": {"alertname": "A"}, "startsAt": ""}]}',))[
        0
    ].encode()
    for _ in range(3):
        start = data.draw(st.integers(0, len(text)))
        text = (
            text[:start]
            + data.draw(st.binary(max_size=4))
            + text[start + data.draw(st.integers(0, 20)) :]
        )
    try:
        assert parse(tool, text).mode in ("exact", "lenient")
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize("prompt", ["$", "#", "me@web-1:~$", "[root@web-1 my dir]#", "(venv) $"])
def test_the_next_commands_output_gives_no_rows(prompt):
    pasted = f"  PID TTY TIME CMD\n 42 pts/0 00:00:00 bash\n{prompt} vmstat\n 1 0 0 123456 2000\n"
    assert [row["pid"] for row in parse("ps", pasted).rows] == [42]
