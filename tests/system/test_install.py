"""The demo, installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cli import ROOT, Cli, is_running, processes_in

pytestmark = pytest.mark.alone

# Optimising is most of a build's time, and the checkout's own install has done it once.
QUICK = {
    "SKBUILD_CMAKE_BUILD_TYPE": "None",
    "SKBUILD_CMAKE_DEFINE": "CMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF",
}


def sh(*command, **environment):
    result = subprocess.run(
        list(map(str, command)),
        env=os.environ | QUICK | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree as it is now."""
    folder = tmp_path_factory.mktemp("source") / "firsthand"
    skipped = shutil.ignore_patterns(".*", "__pycache__", "build", "dist")
    shutil.copytree(ROOT, folder, symlinks=True, ignore=skipped)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
        sh(*git, *step)
    return folder


def install(folder, what, **environment):
    """Into a new environment that borrows only the dependencies from this one."""
    sh(sys.executable, "-m", "venv", "--without-pip", folder)
    sh(
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin/python",
        "install",
        "--no-deps",
        "--no-cache-dir",
        what,
        **environment,
    )
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert sh(
        folder / "bin/python", "-c", "import firsthand.workflows as w; print(w.__file__)"
    ).startswith(str(folder))
    return folder / "bin/firsthand"


@pytest.fixture(scope="module")
def installs(source, tmp_path_factory):
    """Futures of the two programs. They are built side by side, and both before any demo."""
    folder = tmp_path_factory.mktemp("installs")

    def from_wheel():
        sh(sys.executable, "-m", "build", "--outdir", folder / "dist", source)
        [wheel] = folder.glob("dist/*.whl")
        return install(folder / "wheel", wheel)

    with ThreadPoolExecutor(2) as pool:
        return {
            "wheel": pool.submit(from_wheel),
            "git": pool.submit(install, folder / "git", f"git+{source.as_uri()}", CXX="false"),
        }


def demo(program, home):
    with Cli([program]) as cli:
        result = cli.run("demo", "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    hog = report["cause"]["subject"]["pid"]
    assert f"pid={hog}\n" in result.stderr
    assert report["cause"]["cites"] and report["ruled_out"] and report["missing"]
    assert (report["action"]["params"]["pid"], report["action"]["effect"]) == (hog, "applied")
    assert report["action"]["approval"] and "120.00 USD refunded" in result.stderr
    assert "find it by a lookup" in report["refund"]["done"]
    assert not is_running(hog) and not processes_in(home)
    return result.stderr.count("pure-Python engine")


def test_from_a_wheel_built_from_the_sdist(installs, tmp_path):
    assert demo(installs["wheel"].result(), tmp_path / "home") == 0


def test_from_a_git_url_with_no_compiler_pure_python_does_it_with_one_warning(installs, tmp_path):
    assert demo(installs["git"].result(), tmp_path / "home") == 1
