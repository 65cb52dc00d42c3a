"""An engine's streams as functions."""

from firsthand.parsers.logs.syntax import SYNTAX


def _fed(stream, pieces):
    return [stream.feed(piece, number == len(pieces)) for number, piece in enumerate(pieces, 1)]


def filtered(engine, pieces, clock, wanted):
    return [one for found in _fed(engine.LogFilter(SYNTAX, clock, wanted), pieces) for one in found]


def flattened(engine, pieces, clock, wanted):
    return b"".join(_fed(engine.Flattener(SYNTAX, clock, wanted), pieces))


def grouped(engine, data, clock, window):
    grouper = engine.LogGrouper(SYNTAX, clock, window)
    grouper.feed(data)
    return grouper.groups()
