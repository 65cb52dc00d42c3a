"""Data directories that are made once and then copied, since making one takes seconds."""

import fcntl
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

from support.cli import ROOT
from support.stack.server import give_away


def copy_template(target, make, *inputs):
    """`make(folder)` is called if there is no template for these input files yet."""
    digest = hashlib.sha256(str(os.getuid()).encode())
    for path in inputs:
        digest.update(Path(path).read_bytes())
    template = ROOT / "build/programs/templates" / digest.hexdigest()[:16]
    template.parent.mkdir(parents=True, exist_ok=True)
    with open(template.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            with tempfile.TemporaryDirectory() as scratch:
                make(data := give_away(Path(scratch)) / "data")
                run(["cp", "-aT", data, partial := template.with_suffix(".partial")])
                partial.rename(template)
    run(["cp", "-a", template, target])


def run(command, stdin=""):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd="/")
    assert not done.returncode, done.stdout + done.stderr
