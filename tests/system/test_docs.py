"""The manual's examples work, and its tables are complete."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from typer.main import get_command

from firsthand import FirsthandPlugin, Settings
from firsthand.cli.app import app
from firsthand.integrations.linux.collectors import BUILT_IN
from support.cli import ROOT, Cli
from support.programs import program

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
COMMAND = get_command(app)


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


def test_alertmanager_takes_its_example():
    for block in blocks("yaml"):
        Path("alertmanager.yml").write_text(f"route: {{receiver: firsthand}}\n{block}")
        subprocess.run([program("amtool"), "check-config", "alertmanager.yml"], check=True)


def command_of(words):
    """The command that the first words name, and the words after them."""
    command = COMMAND
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def test_each_command_line_parses():
    script = "".join(blocks("sh")).replace("\\\n", " ")
    lines = re.findall(r"(?m)^(?:[A-Z_]+=\S+ )*firsthand (.*)", script)
    assert lines
    for line in lines:
        command, words = command_of(shlex.split(re.split(" [|<>] ", line)[0], comments=True))
        assert not hasattr(command, "commands"), line
        command.make_context(line, words)


def test_each_command_in_the_prose_exists_with_its_flags():
    prose = re.sub(r"(?s)```.*?```", "", "".join(page.read_text() for page in PAGES))
    names, wrong = "|".join(COMMAND.commands), []
    for span in re.findall(r"`([^`]+)`", prose):
        if re.match(rf"firsthand\s+[a-z]|(?:{names})\s.*--", span):
            command, words = command_of(span.removeprefix("firsthand").split())
            flags = {"--help", *(flag for option in command.params for flag in option.opts)}
            unknown = set(re.findall(r"--[a-z-]+", span)) - flags
            wrong += [span] if unknown or (hasattr(command, "commands") and words) else []
    assert wrong == []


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
    names += COMMAND.commands
    assert [name for name in names if f"`{name}" not in manual] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", page.read_text())
    ]
    assert links and [file for file, _ in links if not file.exists()] == []
    assert [
        (file, anchor) for file, anchor in links if anchor and anchor not in anchors(file)
    ] == []
