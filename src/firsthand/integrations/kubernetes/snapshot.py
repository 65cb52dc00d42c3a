"""What the collector hands to the checks."""

from firsthand.core.value import Value
from firsthand.integrations.kubernetes.logs import Line
from firsthand.integrations.kubernetes.objects import Json, Ref


class Snapshot(Value):
    """Recordings hold it, so new fields need defaults."""

    start: Ref
    now: float  # by the cluster's clock
    objects: list[Json] = []  # a pod's `alike` has the node of each pod that it stands for
    examined: list[Ref] = []  # those whose links were followed
    absent: list[Ref] = []
    whole: list[tuple[str, str]] = []  # the kinds, by namespace, of which all are here
    logs: dict[str, list[Line]] = {}
    units: dict[str, dict[str, str]] = {}  # systemd's "Active:" line, by node and unit
    hosts: list[str] = []  # the nodes that the Linux collectors may read
    failed_checks: list[str] = []  # of the API server's /readyz
    unanswered: str | None = None
    partial: bool = False  # some pods or workloads that concern it were not read
    dump: bool = False
    fixes: bool = False
