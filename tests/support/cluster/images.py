"""Images that are made here from static programs, since the cluster can pull nothing."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile

from support.cluster.addresses import REGISTRY
from support.cluster.programs import CONDA, unpacked

PAUSE, BUSYBOX, COREDNS = (f"{REGISTRY}/{name}:1" for name in ("pause", "busybox", "coredns"))
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def _tar(files, links=(), folders=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:

        def add(name, content=b"", **fields):
            entry = tarfile.TarInfo(name)
            for field, value in ({"size": len(content), "mode": 0o755} | fields).items():
                setattr(entry, field, value)
            archive.addfile(entry, io.BytesIO(content))

        for name in folders:
            add(name, type=tarfile.DIRTYPE, mode=0o1777)
        for name, content in files.items():
            add(name, content)
        for name, target in links:
            add(name, type=tarfile.SYMTYPE, linkname=target)
    return buffer.getvalue()


def _image(names, command, layer):
    """An archive as `docker save` writes it."""
    config = {
        "os": "linux",
        "architecture": _ARCHITECTURES[platform.machine()],
        "config": {"Cmd": command, "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"RepoTags": names, "Config": "config.json", "Layers": ["layer.tar"]}]
    documents = {"manifest.json": manifest, "config.json": config}
    return _tar({n: json.dumps(d).encode() for n, d in documents.items()} | {"layer.tar": layer})


def on_busybox(names, command, files):
    """An image with a shell and its tools, plus `files`, whose bytes are given by path.

    Debian's static wget crashes when given -T, so run it under `timeout`.
    """
    busybox = unpacked("busybox")
    tools = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
    links = [(f"bin/{tool}", "busybox") for tool in sorted(tools)]
    layer = _tar({"bin/busybox": busybox.read_bytes()} | files, links, ["tmp"])
    return _image(names, command, layer)


def standard():
    """Those that every cluster has."""
    yield _image([PAUSE], ["/pause", "-P"], _tar({"pause": unpacked("catatonit").read_bytes()}))
    yield _image([COREDNS], ["/coredns"], _tar({"coredns": (CONDA / "coredns").read_bytes()}))
    yield on_busybox([BUSYBOX], ["sh"], {"www/index.html": b"ok\n"})
