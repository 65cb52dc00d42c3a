"""The order in which the host's series rose. It can separate causes from siblings, no more."""

from firsthand.diagnosis.case import Case
from firsthand.diagnosis.onsets import order_of_rise
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.checks import cpu
from firsthand.integrations.linux.samples import Samples
from firsthand.parsers import procfs

# A rise by this much counts for one.
_UNITS = {"CPU use": 0.3, "disk traffic": 30 * 2**20, "network traffic": 10 * 2**20}


@linux.check("cpu", "load", "disk_io", order=90)
def check(case: Case) -> None:
    runs = [s for name in ("processes", "resample") if (s := case.view(name, Samples))]
    if not runs:
        return
    times = [time for samples in runs for time in samples.times]
    parts = list(map(_series, runs))
    series = {
        name: [v / unit for part in parts for v in part[name]] for name, unit in _UNITS.items()
    }
    step = max(runs[0].seconds)
    grid = [times[0] + step * i for i in range(min(100, int((times[-1] - times[0]) / step) + 2))]
    steps = order_of_rise({name: (times, values) for name, values in series.items()}, grid, step)
    high = [name for name, values in series.items() if min(values) >= 1]
    if steps:
        text = f"During the samples these rose: {steps}. Order alone shows no cause."
    elif len(high) > 1:
        text = f"{' and '.join(high)} were all high throughout: siblings, not a chain of causes."
    else:
        return
    case.context.append(case.cite("processes", text[0].upper() + text[1:]))


def _series(samples: Samples) -> dict[str, list[float]]:
    disks = samples.each("/proc/diskstats", procfs.diskstats)
    links = samples.each("/proc/net/dev", procfs.interfaces)
    by_disk = [
        samples.rates([frame[name].read_bytes + frame[name].write_bytes for frame in disks])
        for name in set(disks[0]).intersection(*disks)
    ]
    return {
        "CPU use": [cores / samples.cpus for cores in cpu.busy_cores(samples)],
        "disk traffic": [
            max((d[i] for d in by_disk), default=0) for i in range(len(samples.times))
        ],
        "network traffic": samples.rates([sum(i.bytes for i in frame.values()) for frame in links]),
    }
