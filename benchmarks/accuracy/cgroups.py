"""The lab's own cgroups, version 1 or 2."""

import re
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
_PREFIX = "firsthand-lab-"


def parent(controller: str) -> Path:
    """Version 2 allows no limits below a cgroup that has processes, so there it is the root."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        if controller in names.split(","):
            return _ROOT / names / path.lstrip("/")
    return _ROOT


def make(owner: int, name: str, controller: str, v1: dict[str, int], v2: dict[str, str]) -> Path:
    base = parent(controller) / f"{_PREFIX}{owner}"
    base.mkdir(exist_ok=True)
    unified = base.parent == _ROOT
    if unified:
        (base / "cgroup.subtree_control").write_text(f"+{controller}")
    (base / name).mkdir(exist_ok=True)
    for file, value in (v2 if unified else v1).items():
        (base / name / file).write_text(str(value))
    return base / name


def path_of(folder: Path) -> str:
    """As /proc and the kernel log name it."""
    parts = folder.relative_to(_ROOT).parts
    return "/" + "/".join(parts if parts[0].startswith(_PREFIX) else parts[1:])


def sweep(owner: int) -> None:
    """Removes this lab's, and those of a lab that was killed before it could."""
    for controller in ("cpu", "memory"):
        for base in parent(controller).glob(f"{_PREFIX}*"):
            pid = re.sub(_PREFIX, "", base.name)
            if pid == str(owner) or (pid.isdecimal() and not Path("/proc", pid).exists()):
                for folder in [*filter(Path.is_dir, base.iterdir()), base]:
                    with suppress(OSError):
                        folder.rmdir()
