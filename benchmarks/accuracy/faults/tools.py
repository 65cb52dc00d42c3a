"""A CPU hog on a host whose tools can't be relied on."""

from accuracy import fixtures, workloads
from accuracy.cases import CANT_TELL, Truth, caused_by
from accuracy.lab import SRV, Lab
from accuracy.registry import fault


def _hog_with(lab: Lab, **tools: str) -> Truth:
    for name, script in tools.items():
        lab.script(name, script, "tools")
    return caused_by("cpu_hog", pid=fixtures.hog(lab).pid)


@fault("cpu", trap=True)
def tools_absent(lab: Lab) -> Truth:
    lab.path = str(SRV / "tools")
    return _hog_with(lab)


@fault("cpu", trap=True)
def tools_denied(lab: Lab) -> Truth:
    bystander = lab.run(workloads.idle)
    refusal = f"echo 'cannot open /proc/{bystander.pid}/stat: Permission denied' >&2; exit 1"
    return _hog_with(lab, top=refusal, pidstat=refusal, perf=refusal)


@fault("cpu", trap=True)
def tool_hangs(lab: Lab) -> Truth:
    return _hog_with(lab, **{lab.random.choice(["top", "pidstat"]): "exec sleep 60"})


@fault("cpu", trap=True)
def tools_print_a_new_format(lab: Lab) -> Truth:
    lab.need("top", "pidstat")
    # One gets a column more, and the other calls its figures something else.
    column = """awk '$1 == "PID" { $2 = "NUMA " $2 } $1 ~ /^[0-9]+$/ { $2 = "0 " $2 } 1'"""
    return _hog_with(
        lab,
        top=f'/usr/bin/top "$@" | {column}',
        pidstat="/usr/bin/pidstat \"$@\" | sed 's/%CPU/%tot/; s/%usr/%app/'",
    )


@fault("cpu", trap=True)
def sources_disagree(lab: Lab) -> Truth:
    """The tools give the load to one process, and /proc to another."""
    lab.need("top", "pidstat")
    one, other = lab.run(workloads.spin), lab.run(workloads.idle)
    pairs = [(one.pid, other.pid), (one.name, other.name)]
    swaps = "".join(rf"s/ {a}\b/ @/; s/ {b}\b/ {a}/; s/ @/ {b}/; " for a, b in pairs)
    for tool in ("top", "pidstat"):
        lab.script(tool, f"/usr/bin/{tool} \"$@\" | sed '{swaps}'", "tools")
    return CANT_TELL
