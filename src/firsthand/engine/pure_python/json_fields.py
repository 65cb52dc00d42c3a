"""Splits a line of JSON as native/json.cpp does, which checks less than `json` would."""

import re
from typing import NamedTuple

_DEEPEST = 4
_STRING = rb'"((?:[^"\\]|\\.)*+)"'
_KEY = re.compile(rb"(?s)[ \t]*%b[ \t]*:[ \t]*" % _STRING)
_SCALAR = re.compile(rb'(?s)%b|[^,} \t"\[{][^,} \t]*' % _STRING)
_BRACKET = re.compile(rb'(?s)(?:%b|[^"\[\]{}])*+([\[\]{}])' % _STRING)
_NEXT = re.compile(rb"[ \t]*([,}])")
_ESCAPE = re.compile(rb"(?s)(?:\\u[0-9a-fA-F]{4})+|\\(.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b"", b"b": b"", b"f": b""}


class Field(NamedTuple):
    path: bytes
    key: bytes
    value: bytes  # as it is written, without quotes
    quoted: bool


def read_fields(line: bytes) -> list[Field] | None:
    fields: list[Field] = []
    end = _object(line, 1, b"", 1, fields) if line.startswith(b"{") else None
    return None if end is None or line[end:].strip(b" \t") else fields


def _object(line: bytes, at: int, path: bytes, depth: int, fields: list[Field]) -> int | None:
    """From after its opening brace. Gives its end."""
    if (mark := _NEXT.match(line, at)) and mark[1] == b"}":
        return mark.end()
    while key := _KEY.match(line, at):
        start, name = key.end(), path + key[1]
        end: int | None
        if scalar := _SCALAR.match(line, start):
            quoted, end = scalar[1] is not None, scalar.end()
            fields.append(Field(name, key[1], scalar[quoted], quoted))
        elif line.startswith(b"{", start) and depth < _DEEPEST:
            end = _object(line, start + 1, name + b".", depth + 1, fields)
        else:
            end = _brackets(line, start) if line.startswith((b"[", b"{"), start) else None
            fields.append(Field(name, key[1], line[start:end], False))
        if end is None or not (mark := _NEXT.match(line, end)):
            return None
        if mark[1] == b"}":
            return mark.end()
        at = mark.end()
    return None


def _brackets(line: bytes, at: int) -> int | None:
    depth = 0
    while bracket := _BRACKET.match(line, at):
        at, depth = bracket.end(), depth + (1 if bracket[2] in b"[{" else -1)
        if not depth:
            return at
    return None


def unescaped(text: bytes) -> bytes:
    return _ESCAPE.sub(_unescape, text)


def _unescape(escape: re.Match[bytes]) -> bytes:
    if escape[1]:
        return _ESCAPED.get(escape[1], escape[1])
    units = bytes.fromhex(escape[0].replace(b"\\u", b"").decode())
    return (
        units.decode("utf-16-be", "surrogatepass").encode(errors="replace").translate(None, b"\0\r")
    )
