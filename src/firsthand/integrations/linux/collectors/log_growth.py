"""How much of a log is new, by its own stamps. Its time of last write says only that some is."""

from bisect import bisect_left

from firsthand.core.times import from_seconds
from firsthand.hosts.host import Host
from firsthand.integrations.linux.facts import File
from firsthand.parsers.logs.plain import plain, records
from firsthand.parsers.logs.syntax import clock

_BLOCK = 16 * 1024
_PARTS = 100
_ZONE_STEP, _FURTHEST_ZONE, _DELAY = 900, 14 * 3600, 120


def written_since(host: Host, file: File, since: float) -> int | None:
    """To a hundredth of the file. None unless it is a log whose stamps end at its last write."""

    def stamps(offset: int) -> list[float]:
        lines = host.read_at(file.path, max(0, offset), _BLOCK).partition(b"\n")[2]
        now = clock(from_seconds(file.modified + _FURTHEST_ZONE))
        read = records(plain(lines, now), now)
        return [stamp[0] / 1e6 for _, stamp, _ in read if stamp]

    try:
        length = host.stat(file.path).st_size
        lead = stamps(length - _BLOCK)[-1] - file.modified
        # Whatever zone it is written in, the same lead applies all through it.
        if abs(lead) > _FURTHEST_ZONE + _DELAY or (lead + _DELAY) % _ZONE_STEP > 2 * _DELAY:
            return None
        old = bisect_left(
            range(_PARTS), since + lead, key=lambda part: stamps(length * part // _PARTS)[0]
        )
    except (OSError, IndexError):
        return None
    return min(file.bytes, length * (_PARTS - old) // _PARTS)
