import io

from firsthand.parsers.logs.reader import LogReader
from support.scenes import NOW


def read(data, *filters, **options):
    file = io.BytesIO(data.encode() if isinstance(data, str) else data)
    return LogReader(*filters, now=NOW, **options).parse(file)


def rows(data, *filters, **options):
    """Each as its time of day, level and message."""
    found = read(data, *filters, **options).rows
    return [(r["timestamp"] and r["timestamp"][11:-1], r["level"], r["message"]) for r in found]
