import gzip
import os
import time
from pathlib import Path

import pytest

from support.cli import Cli


def messages(parsed):
    return [row["message"] for row in parsed["rows"]]


@pytest.mark.parametrize("how", [("--encoding", "gbk"), ()])
def test_the_encoding_comes_from_a_flag_or_the_config(how):
    Path("app.log").write_bytes("ERROR: 磁盘已满\nINFO: 正常\n".encode("gbk"))
    command = ("parse", "log", "app.log", "--match", "磁盘")
    assert "2 line(s) didn't decode" in Cli().json(*command)["notes"][0]
    if not how:
        Path("firsthand.toml").write_text('encoding = "gbk"')
    assert messages(Cli().json(*command, *how)) == ["ERROR: 磁盘已满"]


def test_rotated_files_are_read_on_request_and_named_otherwise():
    now = int(time.time())
    for age, name in enumerate(["app.log", "app.log.1", "app.log.2.gz", "app.log.3"]):
        data = f"{now - age * 600} WARN {name}\n{now - age * 600} INFO fine\n".encode()
        Path(name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
        os.utime(name, (now - age * 600,) * 2)
    command = ("parse", "log", "app.log", "--since", "25m", "--level", "warning")
    alone = Cli().json(*command)
    assert messages(alone) == ["WARN app.log"] and "Add --rotated" in alone["notes"][0]
    together = Cli().json(*command, "--rotated")
    assert messages(together) == ["WARN app.log.2.gz", "WARN app.log.1", "WARN app.log"]
