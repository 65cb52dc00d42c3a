"""Real-looking text, damaged at random, and the plans and patterns to read it with."""

import re
from array import array
from math import inf, nan

from firsthand.engine.plan import Cell, Column

LOGS = b"""2026-03-02T09:00:00.123456789+08:00 ERROR [pool-7] connect to db-1:5432 failed: refused
2026-03-02 09:00:01,250 PM CEST - app - WARNING - slow(query=12) took 1.5s
2026-03-02 06:00:00.5 -03 [7] LOG:  checkpoint starting: time
2026/03/02 09:00:02 [emerg] 1#1: bind() to 0.0.0.0:80 failed (98: Address in use)
10.0.0.1 - - [02/Mar/2026:09:00:03 -0500] "GET /a?b=1 HTTP/1.1" 200 512
02-Mar-2026 09:00:04.001 SEVERE [main] org.example.Start caf\xc3\xa9 \xe9\x94\x99\xe8\xaf\xaf
77:M 02 Mar 2026 09:00:05.100 # Server started
Mar 2, 2026 12:00:06 AM java.util.Thing run
[Mon Mar 02 09:00:07.1 2026] [core:error] [pid 12] denied
<11>Feb 29 23:59:60 web-1 app[12]: an error came
E0302 09:00:08.000001   12 a.go:7] Out of memory
W20260302 09:00:09.5 12 b.cc:1] retry
1772442010.25 time=x level=warn msg="a b" level="debug"\tinfo\t|FATAL|
\tat com.example.Orders.submit(Orders.java:88)
Caused by: java.lang.IllegalStateException: no lines
[02-Mar-2026 10:00:11 Europe/Berlin] PHP Warning:  Undefined
260302  9:00:12 [Note] ready
SEVERE: it failed
{"level":"info"}""".splitlines()
WRAPPED = rb"""{"time":"2026-03-02T09:00:00.1Z","level":"error","msg":"a \"b\"\n","e":"x y"}
{"msg":"\u00e9\ud83d\ude00"}
{"ts":1772442001123,"level":30,"msg":"ok","req":{"a":{"b":{"c":{"d":[1,"]"]}}},"n":null},"z":{}}
{ "t" : {"$date":"2026-03-02T09:00:02+00:00"}, "s":"W", "attr":{"e":"held"}, "ts":1.7724420e+09 }
{"__REALTIME_TIMESTAMP":"1772442003000000","PRIORITY":"3","MESSAGE":[104,105,300],"_PID":"1"}
{"log":"{\"level\":\"warn\",\"msg\":\"in\"}\n","stream":"stdout","time":"2026-03-02T09:00:04Z"}
{"log":"a part ","stream":"stderr","time":"2026-03-02T09:00:04.5Z"}
{"log":"\tat a.B(B.java:1)\n","stream":"stderr","time":"2026-03-02T09:00:04.6Z"}
2026-03-02T09:00:05.000000001Z stderr P E0302 09:00:05.1 1 a.go:1] half
2026-03-02T09:00:05.000000002Z stderr F {"level":"debug","msg":"whole"}
2026-03-02T09:00:05.000000003Z Caused by: a.BException: c
  File "a.py", line 1""".splitlines()
TABLES = b"""   1234 app       20   0  812344   1.5g   9120 S  97,5   0.1   1:02.03 Web Content
09:00:05 AM  1000      4321    1.00    0.00      -   12.50     3  tar czf backup.tgz
nvme0n1   12.5k  3.1MiB  100B  45%  -1  ?  11,832  0.000000000000000000001  99999999999999999E
12 (a) (b c) S 1 0 0 0 -1 4194560 999999999999999999 1000000000000000000
/dev/sda1  50G  20G  caf\xc3\xa9 \xe6\x95\xb0\xe6\x8d\xae  40% /mnt/my disk""".splitlines()
_SPLICED = [
    *(bytes([byte]) for byte in b"\0\r\n\t \x1b{}()[]<>:=.,+-%09AZaz_\x7f\x80\xff"),
    *(b"\xc2\xa0", b"\xef\xbb\xbf", b"\n{", b" PM", b"Z", b" UTC", b"+14:00", b"level=", b" " * 70),
    *(b'"', b"\\", b"\\u", b"\\ud800", b'":'),
]
_ATOMS = [".", r"\d", r"\w", r"\s", r"\W", "[a-f]", "[^ e]", "é"]


def text(chance, samples):
    data = bytearray(b"\n".join(chance.choices(samples, k=chance.choice([1, 2, 5, 12]))))
    for _ in range(chance.choice([0, 1, 3, 8, 20])):
        at = chance.randrange(len(data) + 1)
        near = data[max(0, at - chance.randrange(40)) : at]
        new = [b"", chance.choice(_SPLICED), chance.randbytes(1), b"%d" % (at % 10), near]
        data[at : at + chance.choice([0, 1, 1, 4])] = chance.choice(new)
    if chance.random() < 0.01:  # past the sizes at which the GIL is released and caches are skipped
        data = data.replace(b"\n", chance.choice([b" ", b"\n"])) * 12
    return bytes(data[: chance.randrange(len(data) + 1)] if chance.random() < 0.3 else data)


def pattern(chance, data):
    """Mostly of pieces of the data, so that it matches. No repeat holds one: `re` would stall."""

    def piece():
        at = chance.choice([chance.randrange(len(data) + 1), max(0, len(data) - 3), 0])
        found = data[at : at + chance.choice([1, 2, 3, 5, 9, 30])].decode(errors="ignore")
        return re.escape(found.swapcase() if chance.random() < 0.2 else found)

    def part():
        either = f"(?:{piece()}|{piece()})"
        forms = [piece(), piece(), f"(?i:{piece()})", either, chance.choice(_ATOMS)]
        anchors = ["^", "$", r"\b", r"\B"]
        repeated = chance.choice([either, *_ATOMS[1:]]) + chance.choice(["?", "{2}", "{1,3}"])
        endless = chance.choice(_ATOMS[1:4]) + chance.choice("*+")
        return chance.choice([*forms, chance.choice(anchors), repeated, endless])

    branches = chance.choice([1, 1, 2, 3, 12])
    return "|".join("".join(part() for _ in range(chance.randint(1, 3))) for _ in range(branches))


def plan(chance, data):
    """Mostly one that fits the first line, so that rows are read to their end."""
    columns = []
    for word in data.partition(b"\n")[0].split()[:40] or [b""]:
        likely = [Cell.WORD, Cell.NUMBER, Cell.BYTES] if word[:1].isdigit() else [Cell.WORD]
        cell = chance.choice(likely if chance.random() < 0.85 else list(Cell))
        name, scale = chance.choice(["", *"abcdef"]), chance.choice([0, 1, 512, 2.0**30])
        columns.append(Column(name, cell, scale, chance.randrange(30), chance.randrange(90)))
    if chance.random() < 0.5:
        columns[chance.randrange(len(columns)) :] = [Column("rest", Cell.REST)]
    return columns


def doubles(chance, count, ordered=False):
    odd = [nan, inf, -inf, -0.0]
    values = [
        chance.choice(odd) if chance.random() < 0.02 else chance.randrange(40) / 2
        for _ in range(count)
    ]
    return array("d", sorted(values) if ordered else values)
