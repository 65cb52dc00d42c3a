"""The node's first process: it sets up the new namespaces, and then only reaps orphans."""

import os
import socket
import subprocess
import sys
from pathlib import Path

# kubelet insists on setting these, which belong to the whole machine. It is given copies.
_KUBELET_SYSCTLS = [
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
]


def _mount(*arguments):
    subprocess.run(["mount", "--no-mtab", *arguments], check=True)


def _make_network(gateway, services):
    commands = [
        "link set lo up",
        # Given no address of its own, a bridge borrows one from whichever pod is attached.
        "link add pods address 02:42:00:00:00:01 type bridge",
        f"address add {gateway} dev pods",
        "link set pods up",
        f"route add {services} dev pods",
    ]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
    for name, value in {
        "ipv4/ip_forward": "1",
        "bridge/bridge-nf-call-iptables": "1",
        # Redirects use up the ICMP rate limit, and a Service's refusal would become a time-out.
        "ipv4/conf/all/send_redirects": "0",
        "ipv4/conf/pods/send_redirects": "0",
    }.items():
        Path("/proc/sys/net", name).write_text(value)


def _mount_own_folders(folder):
    _mount("-t", "tmpfs", "-o", "mode=755", "run", "/run")
    for name in ("var/lib", "var/log"):
        (folder / name).mkdir(parents=True)
        _mount("--bind", folder / name, f"/{name}")
    Path("/run/resolv.conf").write_text("nameserver 127.0.0.1\n")
    _mount("--bind", "/run/resolv.conf", "/etc/resolv.conf")


def _shield_the_kernel():
    _mount("-t", "proc", "proc", "/proc")
    for path, access in (("/proc/sys", "ro"), ("/proc/sys/net", "rw")):
        _mount("--bind", path, path)
        _mount("-o", f"remount,bind,{access}", path)
    for name in _KUBELET_SYSCTLS:
        real, copy = Path("/proc/sys", name), Path("/run", name.replace("/", "."))
        copy.write_text(real.read_text())
        _mount("--bind", copy, real)
    _mount("--bind", "/dev/null", "/dev/kmsg")  # or kubelet reports the machine's OOM kills


def _mount_cgroups(hierarchies):
    """Mounted afresh, each hierarchy shows only the node's part."""
    subprocess.run(["umount", "--no-mtab", "--recursive", "/sys"], check=True)
    _mount("-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    _mount("-t", "tmpfs", "cgroups", "/sys/fs/cgroup")
    for controllers in hierarchies:
        path = Path("/sys/fs/cgroup", controllers.removeprefix("name="))
        path.mkdir()
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        _mount("-t", "cgroup", "-o", options, "cgroup", path)


def main(folder, name, gateway, services, *hierarchies):
    assert os.getpid() == 1, "this would change the machine itself"
    outer_pid = os.readlink("/proc/self")  # /proc is still the machine's
    socket.sethostname(name)
    _make_network(gateway, services)
    _mount_own_folders(Path(folder))
    _shield_the_kernel()
    _mount_cgroups(hierarchies)
    _mount("--make-rshared", "/")  # for volumes; unshare has already parted us from the machine
    print(outer_pid, flush=True)
    os.execvp("catatonit", ["catatonit", "-P"])


if __name__ == "__main__":
    main(*sys.argv[1:])
