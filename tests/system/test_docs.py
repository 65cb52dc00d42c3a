"""The manual's examples work, and its tables are complete."""

import re
import sys
from pathlib import Path

from typer.main import get_command

from firsthand import FirsthandPlugin, Settings
from firsthand.activities.collectors import BUILT_IN
from firsthand.cli.app import app
from support.cli import ROOT, Cli

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def blocks(language):
    found = [b for p in PAGES for b in re.findall(rf"(?s)```{language}\n(.*?)```", p.read_text())]
    assert found
    return found


def test_each_config_example_is_valid():
    for block in blocks("toml"):
        Path("firsthand.toml").write_text(block)
        assert FirsthandPlugin(Settings.load()).name() == "firsthand"


def test_each_python_example_runs(address):
    with Cli([sys.executable, "-c"], TEMPORAL_ADDRESS=address) as python:
        for block in blocks("python"):
            result = python.run(block.replace("localhost:7233", address))
            assert result.returncode == 0 and result.stdout, result.stderr


def test_the_extension_example_finds_its_cause(address, tmp_path):
    (spool := tmp_path / "spool").mkdir()
    with Cli(
        [sys.executable, ROOT / "examples/queue_depth.py"], TEMPORAL_ADDRESS=address
    ) as example:
        assert example.run(spool).stdout.startswith("UNKNOWN")
        for number in range(100):
            (spool / str(number)).touch()
        assert example.run(spool).stdout.startswith("SUCCEEDED Nothing is taking jobs")


def test_every_setting_and_collector_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    assert [
        name
        for name in [*Settings.model_fields, *BUILT_IN]
        if not re.search(rf"`\[*{name}\b", manual)
    ] == []


def test_every_key_of_the_policy_and_every_command_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    sections = ("actions", "approval", "refunds", "stripe", "ops", "agents")
    sections += ("serve", "notify", "limits", "ssh", "prometheus")
    names = [f"{s}.{key}" for s in sections for key, _ in getattr(Settings(), s)]
    names += get_command(app).commands
    assert [name for name in names if f"`{name}" not in manual] == []


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text())
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []
