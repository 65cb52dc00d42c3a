import re
from collections.abc import Callable
from functools import cache

from firsthand.engine.plan import LogSyntax, Stamp
from firsthand.engine.pure_python.timestamp import PRIORITY

_HEAD = 160
_STANDS_AS_LEVEL = re.compile(
    rb"(?<=level=)|(?<=level=\")|(?<=level\":\")|(?<=[\[<:])[A-Za-z]+[\]>]|(?<![^ \t])[A-Za-z]+:"
    rb"|(?<=\t)[A-Za-z]+\t|(?<![^ \t\[|.:])[A-Z]+(?![^ \t\]:|])"
)
_REDIS_ROLE, _REDIS_MARKS = re.compile(rb":[MSCX]"), {b" # ": 4, b" * ": 5, b" - ": 6, b" . ": 7}


@cache
def level_finder(syntax: LogSyntax) -> Callable[[bytes, Stamp | None, bytes | None], int]:
    """A function from a line, its stamp and its glog letter to its severity."""
    levels = {word.encode(): level for word, level in syntax.levels}
    words = re.compile(rb"(?i)(?<![a-z])(?:%s)(?![a-z])" % b"|".join(levels))

    def find(line: bytes, stamp: Stamp | None, letter: bytes | None) -> int:
        if line[0] in b" \t":
            return -1
        if priority := PRIORITY.match(line):
            return int(priority[1]) % 8
        if stamp and stamp[2] > 3 and _REDIS_ROLE.match(line, stamp[2] - 3):
            mark = line[stamp[3] : stamp[3] + 3]
            if mark in _REDIS_MARKS:
                return _REDIS_MARKS[mark]
        if letter:
            return b"..FEW.I".index(letter)
        for word in words.finditer(line):
            if word.start() >= _HEAD:
                break
            if _STANDS_AS_LEVEL.match(line, word.start()):
                return levels[word[0].lower()]
        return -1

    return find
