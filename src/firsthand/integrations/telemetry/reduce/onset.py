"""When the trouble began. A rule fires some time after that."""

from collections.abc import Mapping
from statistics import median

from firsthand.integrations.telemetry.reduce.shifts import spread

_LEAST_BASELINE = 2  # points
_RISE = 1.25
_SURE = 6  # standard deviations


def earliest(points: Mapping[int, float], fired: int, least: float) -> int:
    """The first of the unbroken run of raised points that leads up to `fired`, or else `fired`.

    A rise counts if it adds `least` to the level of the calmest quarter of the points before.
    """
    past = sorted(value for index, value in points.items() if index < fired)
    since = [value for index, value in points.items() if index >= fired]
    if len(past) <= _LEAST_BASELINE or not since:
        return fired
    calm, now = past[len(past) // 4], median(since)
    if now < max(calm * _RISE, calm + least):
        return fired
    raised, onset = calm + (now - calm) / 3, fired
    while fired - onset < len(past) - _LEAST_BASELINE and points.get(onset - 1, 0) > raised:
        onset -= 1
    # A few high points in a row are only the usual ups and downs.
    before = [value for index, value in points.items() if index < onset]
    level = median(
        value for index, value in points.items() if onset <= index < fired or onset == fired
    )
    return onset if min(level, now) > median(before) + _SURE * spread(before) else fired
