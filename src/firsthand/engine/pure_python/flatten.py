import re
from dataclasses import dataclass, field

from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Clock, Data, LogSyntax, Stamp, Wanted
from firsthand.engine.pure_python.json_fields import Field, read_fields, unescaped
from firsthand.engine.pure_python.levels import level_finder
from firsthand.engine.pure_python.pattern import searcher
from firsthand.engine.pure_python.text import LONGEST_RECORD, lines
from firsthand.engine.pure_python.timestamp import stamp_finder

_DOCKER_PART, _SAME_WRITE = 16 * 1024, 1_000_000
_BLANKS = b" \t\n"
_EPOCH = re.compile(rb"\d(?:\.\d*)?(?=(?:e\+09|e9|E9)\Z)|\d{10}(?:\d{3}){0,3}(?:\.\d*)?\Z")
_BYTES = re.compile(rb"\[[\d, ]*\]")
_CONTAINER = re.compile(
    rb"(?=\d{4}[^\d ][^ ]{5}T)(?:([^ ]{20,}) std(out|err) ([PF])(?:[ \t]|\Z)|([^ ]{29}Z) )"
)


@dataclass
class _Object:
    time: bytes = b""
    level: int = -1
    message: bytes | None = None
    fields: bytes = b""
    stream: bytes | None = None


@dataclass
class _Output:
    time: bytes = b""
    fields: bytes = b""
    text: bytearray = field(default_factory=bytearray)


class Flattener:
    def __init__(self, syntax: LogSyntax, clock: Clock, wanted: Wanted) -> None:
        self._syntax, self._clock, json = syntax, clock, syntax.json
        self._is_trace = searcher(compile_pattern(syntax.trace))
        self._times, self._levels, self._messages = (
            {key.encode(): rank for rank, key in enumerate(keys)}
            for keys in (json.time, json.level, json.message)
        )
        self._words = {word.encode(): level for word, level in json.levels}
        self._outputs = _Output(), _Output()
        self._last_output: int | None = None
        self._ends_lines = False

    def feed(self, data: Data, last: bool) -> bytes:
        written, ends_lines = [], b'\\n",' in bytes(data)
        for line in lines(data):
            if record := self._read(line):
                written.append(self._take_record(record, ends_lines))
            elif mark := _CONTAINER.match(line):
                given = _Object(mark[1] or mark[4], message=line[mark.end() :])
                written.append(self._take_part(mark[2] == b"err", given, mark[3] != b"P"))
            else:
                written.append(line + b"\n")
        written += [self._write_output(output) for output in self._outputs if last and output.text]
        return b"".join(written)

    def _stamp(self, text: bytes) -> tuple[Stamp | None, bytes | None]:
        return stamp_finder(self._syntax)(text, self._clock) if text else (None, None)

    def _read(self, line: bytes) -> _Object | None:
        fields = read_fields(line)
        if fields is None:
            return None
        record, used, key = _Object(), [], ""
        for one in _ranked(fields, self._times):
            epoch = _EPOCH.match(one.value)
            digits = epoch[0].replace(b".", b"")[:16].ljust(16, b"0") if epoch else b""
            text = digits[:10] + b"." + digits[10:] if epoch else one.value
            if stamp := self._stamp(text)[0]:
                record.time, used = text[stamp[2] : stamp[3]], [one]
                break
        for one in _ranked(fields, self._levels):
            if one.value.lower() in self._words and not (len(one.key) < 3 and one.value.isdigit()):
                record.level, used = self._words[one.value.lower()], [*used, one]
                break
        for one in _ranked(fields, self._messages):
            if one.quoted or one.value != b"null":
                record.message, used, key = _message(one), [*used, one], one.path.decode()
                break
        ignored = tuple(start.encode() for own, start in self._syntax.json.ignored if own == key)
        others = (one for one in fields if not any(one is known for known in used))
        record.fields = b"".join(_pair(one) for one in others if not one.key.startswith(ignored))
        streams = (one.value for one in fields if one.key == b"stream")
        record.stream = next((name for name in streams if name in (b"stdout", b"stderr")), None)
        return record

    def _take_record(self, record: _Object, piece_ends_lines: bool) -> bytes:
        if not record.stream or record.level >= 0 or record.message is None:
            return self._write(record.time, record.level, record.message or b"", record.fields)
        ended = record.message.endswith(b"\n")
        self._ends_lines |= ended or piece_ends_lines
        partial = not ended and (self._ends_lines or len(record.message) == _DOCKER_PART)
        return self._take_part(record.stream == b"stderr", record, not partial)

    def _take_part(self, is_error: bool, part: _Object, complete: bool) -> bytes:
        output = self._outputs[is_error]
        if not output.text:
            output.time, output.fields = part.time, part.fields
        output.text += part.message or b""
        return self._write_output(output) if complete or len(output.text) > LONGEST_RECORD else b""

    def _write_output(self, output: _Output) -> bytes:
        text, stamp = bytes(output.text).rstrip(b"\n"), self._stamp(output.time)[0]
        before, self._last_output = self._last_output, stamp[0] if stamp else self._last_output
        output.text.clear()
        follows = stamp and before is not None and abs(stamp[0] - before) <= _SAME_WRITE
        if follows and (text.startswith((b"\t", b"  ")) or self._is_trace(text)):
            return text + b"\n"
        return self._write(output.time, -1, text, output.fields) if text.strip(_BLANKS) else b""

    def _write(self, time: bytes, level: int, message: bytes, fields: bytes) -> bytes:
        message = message.strip(_BLANKS)
        if inner := self._read(message):
            message = ((inner.message or b"") + inner.fields).strip(_BLANKS)
            time, level = time or inner.time, inner.level if inner.level >= 0 else level
        if level < 0 and message:
            level = level_finder(self._syntax)(message, *self._stamp(message))
        text = message + fields if message else fields.strip(_BLANKS)
        head = (b"<%d>" % level if level >= 0 else b"") + (time and time + b"\t")
        return head + text.replace(b"\n", b"\n\t") + b"\n"


def _ranked(fields: list[Field], ranks: dict[bytes, int]) -> list[Field]:
    return sorted((one for one in fields if one.path in ranks), key=lambda one: ranks[one.path])


def _message(one: Field) -> bytes:
    if one.quoted:
        return unescaped(one.value)
    if not _BYTES.fullmatch(one.value):
        return one.value
    numbers = (digits.lstrip(b"0")[:4] for digits in re.findall(rb"\d+", one.value))
    return bytes(byte if (byte := int(digits or 0)) < 256 else ord("?") for digits in numbers)


def _pair(one: Field) -> bytes:
    if not one.value or (not one.quoted and one.value == b"null"):
        return b""
    if not one.quoted:
        return b" %b=%b" % (one.path, one.value)
    quote = b'"' if b" " in one.value or b"\\" in one.value else b""
    return b" %b=%b%b%b" % (one.path, quote, unescaped(one.value), quote)
