"""The manual's examples work, and its tables are complete."""

import importlib
import json
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
from typer.main import get_command

from firsthand import Settings
from firsthand.cli.app import app
from firsthand.diagnosis.registry import installed
from support.cli import ROOT, Cli, processes_in, wait_for
from support.distributions import cli_with, install_example
from support.programs import program
from support.servers import free_port

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)
PROSE = re.sub(r"(?s)```.*?```", "", MANUAL)
COMMAND = get_command(app)
FROM_ELSEWHERE = {"OLLAMA_CONTEXT_LENGTH"}


def blocks(language):
    found = re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL)
    assert found
    return found


def sources(*folders):
    """The text of each file in those folders that a person writes."""
    generated = {"stored", "recorded", "local", "build", "__pycache__"}
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    return {
        file: file.read_text(errors="replace")
        for file in files
        if not generated & set(file.relative_to(ROOT).parts)
    }


@contextmanager
def shell(folder, **environment):
    """Gives a function that types commands into one bash, and returns what they printed."""
    program("curl")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment |= {"PATH": path, "TMPDIR": str(folder), "no_proxy": "127.0.0.1"}
    screen = folder / "screen"
    with (
        screen.open("w") as output,
        subprocess.Popen(
            ["bash"],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            text=True,
            start_new_session=True,
        ) as bash,
    ):

        def enter(commands):
            start = len(screen.read_text())
            print(f"{commands}\necho '<done>'", file=bash.stdin, flush=True)
            with suppress(AssertionError):
                wait_for(lambda: "<done>" in screen.read_text()[start:], 60)
            printed = screen.read_text()[start:]
            assert "<done>" in printed, f"{commands} never ended:\n{printed}"
            return printed

        try:
            yield enter
        finally:
            os.killpg(bash.pid, signal.SIGKILL)


def shows(printed, sample):
    """Whether each line of a page's sample was printed. An ellipsis stands for any text."""
    printed = " ".join(printed.split())
    lines = [" ".join(line.split()).split("…") for line in sample.splitlines()]
    return bool(re.search(".*".join(re.escape(part) for line in lines for part in line), printed))


def steps_of(page):
    """Each block of commands, with the sample of its output that follows, if any."""
    return re.findall(r"(?s)```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", page)


def section(page, heading):
    return (ROOT / page).read_text().split(f"\n## {heading}\n")[1].partition("\n## ")[0]


@pytest.fixture
def site(tmp_path):
    """A folder for PYTHONPATH, in which the example packages are installed."""
    for package in ("firsthand-spool", "shop-extensions"):
        install_example(tmp_path / "site", package)
    return str(tmp_path / "site")


@pytest.mark.alone
def test_the_tutorial_leads_to_a_verified_fix(tmp_path):
    # From the first numbered step on: test_install.py covers `pip install`.
    page = (ROOT / "docs/tutorial.md").read_text().partition("\n## 1. ")[2]
    page = page.replace("8470", str(free_port()))
    transcript = ""
    with shell(tmp_path) as enter:
        for commands, sample in steps_of(page):
            if "firsthand approve" in commands:  # as the reader is told to check
                [pid] = re.findall(r"The leak is pid (\d+)", transcript)
                assert re.search(rf"Fix +Terminate pid {pid} ", transcript), transcript
            transcript += (printed := enter(commands))
            assert shows(printed, sample), f"{commands}\n{printed}"
        assert not Path(f"/proc/{pid}").exists()
        [home] = tmp_path.glob("*/state")
        wait_for(lambda: not processes_in(home))
    record = json.loads((home / "audit.jsonl").read_text().splitlines()[-1])
    assert (record["status"], record["params"]["pid"]) == ("SUCCEEDED", int(pid))


@pytest.mark.parametrize(
    ("page", "heading"),
    [
        ("CONTRIBUTING.md", "Add an integration in 30 minutes"),
        ("docs/reference/alerts.md", "Unclaimed alerts"),
    ],
)
def test_the_commands_print_what_the_page_shows(page, heading, tmp_path, site, address):
    steps = steps_of(section(page, heading))
    assert steps
    with shell(tmp_path, PYTHONPATH=site, TEMPORAL_ADDRESS=address) as enter:
        for commands, sample in steps:
            printed = enter(commands)
            assert sample and shows(printed, sample), f"{commands}\n{printed}"


def test_the_example_provider_refunds_and_the_example_channel_tells(site, address, listener):
    page = (ROOT / "docs/guides/extending.md").read_text()
    config = "".join(re.findall(r"(?s)```toml\n(\[(?:notify|credit)\].*?)```", page))
    Path("firsthand.toml").write_text(config.replace("http://127.0.0.1:8080", listener.url))
    [(command, _)] = steps_of(page)
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.executescript(
            "CREATE TABLE purchases AS SELECT 'P-1' AS id, 500000 AS amount, 'CNY' AS currency;"
            "CREATE TABLE credits (id PRIMARY KEY, purchase, amount);"
        )
        with cli_with(site, TEMPORAL_ADDRESS=address) as cli:
            run = cli.json(*shlex.split(command)[1:], code=4)["run"]
            cli.json("approve", run, "--by", "alice", code=0)
        assert shop.execute("SELECT purchase, amount FROM credits").fetchall() == [("P-1", 120000)]
    path, _, text = listener.taken[0]
    assert path == "/on-call" and text.startswith(b"Needs approval: Refund ")


LOAD_EACH = """
import sys
from pathlib import Path
from firsthand import FirsthandPlugin, Settings

for config in sys.argv[1:]:
    Path("firsthand.toml").write_text(config)
    print(FirsthandPlugin(Settings.load()).name())
"""


def test_each_config_example_is_valid(site):
    configs = [block for block in blocks("toml") if not is_excerpt(block)]
    with Cli([sys.executable, "-c", LOAD_EACH], PYTHONPATH=site) as python:
        assert python.run(*configs).stdout.split() == ["firsthand"] * len(configs)


def is_excerpt(block):
    """Whether it is copied, at any indentation, from an example that a test names."""
    return any(textwrap.indent(block, " " * depth) in tried_examples() for depth in (0, 4, 8))


@cache
def tried_examples():
    tests = "".join(sources("tests").values())
    return "".join(
        text
        for file, text in sources("examples").items()
        if file.relative_to(ROOT / "examples").parts[0] in tests
    )


def test_each_json_example_is_valid():
    assert all(json.loads(block) for block in blocks("json"))


def test_each_python_example_runs_or_is_an_excerpt(address):
    with Cli([sys.executable, "-c"], TEMPORAL_ADDRESS=address) as python:
        whole = [block for block in blocks("python") if not is_excerpt(block)]
        for process in [python.start(block.replace("localhost:7233", address)) for block in whole]:
            printed, errors = process.communicate(timeout=120)
            assert process.returncode == 0 and printed and "Traceback" not in errors, errors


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
        command, words = command_of(shlex.split(re.split(" (?:[|<>]|2>) ", line)[0], comments=True))
        assert not hasattr(command, "commands"), line
        command.make_context(line, words)


def test_each_command_in_the_prose_exists_with_its_flags():
    names, wrong = "|".join(COMMAND.commands), []
    for span in re.findall(r"`([^`]+)`", PROSE):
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
    assert [
        name
        for name in [*Settings.model_fields, *installed().collectors]
        if not re.search(rf"`\[*{name}\b", MANUAL)
    ] == []


def test_every_key_of_the_policy_and_every_command_is_described():
    sections = ("actions", "approval", "refunds", "stripe", "ops", "agents")
    sections += ("serve", "notify", "limits", "ssh", "prometheus", "walk")
    names = [f"{s}.{key}" for s in sections for key, _ in getattr(Settings(), s)]
    names += COMMAND.commands
    assert [name for name in names if f"`{name}" not in MANUAL] == []


def test_every_flag_is_described():
    def flags(command):
        for inner in getattr(command, "commands", {}).values():
            yield from flags(inner)
        for option in command.params:
            if option.opts[0].startswith("-") and not option.hidden:
                yield option.opts

    assert [
        names
        for names in flags(COMMAND)
        if not any(re.search(rf"(?<![\w-]){name}(?![\w-])", MANUAL) for name in names)
    ] == []


@pytest.mark.parametrize("module", ["", ".extend", ".agents", ".testing"])
def test_every_public_name_is_described(module):
    code = " ".join([*re.findall(r"`([^`]+)`", PROSE), *blocks("python")])
    names = importlib.import_module(f"firsthand{module}").__all__
    assert [name for name in names if not re.search(rf"\b{name}\b", code)] == []


def test_each_class_and_constant_in_the_prose_exists():
    texts = sources("src", "workflows", "activities", "examples", "benchmarks", "docker", "tests")
    del texts[Path(__file__)]
    known = set(re.findall(r"\w+", "".join(texts.values())))
    code = " ".join(re.findall(r"`([^`]+)`", PROSE))
    names = set(re.findall(r"\b(?:[A-Z][a-z]\w+|[A-Z]+_\w+)", code))
    assert sorted(names - known - FROM_ELSEWHERE) == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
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


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_each_path_in_the_prose_exists():
    folders = "src|tests|benchmarks|examples|native|workflows|activities"
    paths = re.findall(rf"[` ]((?:{folders})/[\w./-]*)[` ]", PROSE)
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []


def test_each_page_that_the_source_names_exists():
    texts = sources("src", "activities", "workflows", "docker", "examples", "benchmarks", "tests")
    text = "".join([*texts.values(), (ROOT / "pyproject.toml").read_text()])
    named = set(re.findall(r"(?<![\w/])(docs/[\w/-]+\.md|CONTRIBUTING\.md)(?:#([\w-]+))?", text))
    assert named and [path for path, _ in named if not (ROOT / path).exists()] == []
    assert [(path, at) for path, at in named if at and at not in anchors(ROOT / path)] == []
