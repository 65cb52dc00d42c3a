"""Builds the native module with sanitizers, and runs the trials in processes that can load it."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11

ROOT = Path(__file__).parents[2]
_FLAGS = [
    "-std=c++17",
    "-g1",
    "-ffp-contract=off",
    "-D_GLIBCXX_ASSERTIONS",
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-fvisibility=hidden",
]


def runtime():
    """The libraries that a Python without ASan must load first. None if GCC's are not here."""
    try:
        found = [
            subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
            for name in ("libasan.so", "libstdc++.so")
        ]
    except FileNotFoundError:
        return None
    return found if all(map(os.path.isabs, found)) else None


def build(folder, optimised=False, extra=()):
    if not runtime():
        sys.exit("Fuzzing needs g++ with its sanitizers. Install the packages g++ and libasan.")
    folder.mkdir(parents=True, exist_ok=True)
    module = folder / "_native.so"
    includes = [f"-I{path}" for path in (pybind11.get_include(), sysconfig.get_path("include"))]
    options = [*_FLAGS, "-O2" if optimised else "-O0", *extra, *includes, "-shared", "-fPIC"]
    # As one unit, so that the library's headers are compiled once.
    whole = "".join(f'#include "{path}"\n' for path in sorted((ROOT / "native").glob("*.cpp")))
    subprocess.run(["g++", *options, "-xc++", "-", "-o", module], input=whole.encode(), check=True)
    return module


def run(module, seed, cases):
    """Whether all went well, with vector instructions and without. Each takes half the cases."""
    environment = os.environ | {
        "LD_PRELOAD": " ".join(runtime()),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python itself frees little at its exit
        "PYTHONMALLOC": "malloc",  # or ASan would not see where an object ends
        "PYTHONPATH": str(ROOT / "tests"),
    }
    trials = [
        subprocess.Popen(
            [sys.executable, "-m", "fuzz.trials", module, f"{seed}-{kind}", str(cases // 2)],
            env=environment | {"FIRSTHAND_ENGINE": kind},
        )
        for kind in ("native", "portable")
    ]
    codes = [trial.wait() for trial in trials]
    return not any(codes)
