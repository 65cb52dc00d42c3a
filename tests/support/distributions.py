"""Packages that are installed beside Firsthand, as a folder on PYTHONPATH."""

import shutil
import tomllib

from support.cli import FIRSTHAND, ROOT, Cli


def install(site, name, entry_points, **modules):
    """`entry_points` maps each group to its names."""
    (info := site / f"{name}-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in points.items())
            for group, points in entry_points.items()
        )
    )
    for module, source in modules.items():
        (site / f"{module}.py").write_text(source)


def install_example(site, name):
    shutil.copytree(ROOT / "examples" / name, site, dirs_exist_ok=True)
    project = tomllib.loads((site / "pyproject.toml").read_text())["project"]
    install(site, name.replace("-", "_"), project["entry-points"])


def cli_with(site, **environment):
    """Each command starts an interpreter, which reads PYTHONPATH."""
    return Cli(FIRSTHAND, PYTHONPATH=str(site), **environment)
