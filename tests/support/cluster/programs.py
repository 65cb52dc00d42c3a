"""Where the cluster's programs are, and whether this machine can run them."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from support.cli import ROOT
from support.programs import program

CONDA, DEBIAN = ROOT / "build/cluster/conda/bin", ROOT / "build/cluster/debian"
_FOLDERS = ("usr/bin", "usr/sbin", "bin", "sbin")
_PATH = [CONDA, *(root / folder for root in (DEBIAN, Path("/")) for folder in _FOLDERS)]
_LIBRARIES = [DEBIAN / f"{lib}/{platform.machine()}-linux-gnu" for lib in ("usr/lib", "lib")]
ENVIRONMENT = {
    "PATH": ":".join(map(str, _PATH)),
    "LD_LIBRARY_PATH": ":".join(map(str, _LIBRARIES)),
}
NAMESPACES = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup"]


def unpacked(name):
    """A program from Debian. Releases differ in the folder that holds it."""
    return next(path for folder in _FOLDERS if (path := DEBIAN / folder / name).exists())


def require():
    """Skips the test on a machine that can't run a cluster, even under REQUIRE_PROGRAMS."""
    if os.geteuid():
        pytest.skip("a cluster needs root")
    if not os.access("/sys/fs/cgroup/memory/cgroup.procs", os.W_OK):
        pytest.skip("a cluster needs cgroup v1, mounted for writing")
    _require_of_the_kernel("new namespaces", "true")
    for path in (CONDA / "kubelet", DEBIAN / "usr/bin/containerd"):
        program(str(path))
    _require_of_the_kernel("bridges", "ip link add probe type bridge")
    _require_of_the_kernel("br_netfilter", "test -d /proc/sys/net/bridge")
    _require_of_the_kernel("nftables", "nft add table ip probe")
    _require_of_the_kernel("overlayfs", "grep -w overlay /proc/filesystems")


def _require_of_the_kernel(feature, probe):
    command = ["unshare", *NAMESPACES, "--fork", "sh", "-c", probe]
    if subprocess.run(command, env=ENVIRONMENT, capture_output=True).returncode:
        pytest.skip(f"a cluster needs {feature}")
