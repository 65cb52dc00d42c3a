"""One case's files, and the output of each call that was made for it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from firsthand.integrations.kubernetes.kinds import KINDS, canonical
from outside.cloudops.describe.text import Json


class Call(NamedTuple):
    position: int  # calls are saved in the order in which they were made
    tool: str
    args: Json
    output: Any

    @property
    def kind(self) -> str:
        word = self.args.get("resource_type", "")
        return _KIND_OF_PLURAL.get(word) or canonical(word)


_KIND_OF_PLURAL = {kind.plural: kind.name for kind in KINDS.values()}


class Case:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.namespace: str = self.read("case.json")["namespace"]
        outputs = self.read("tools.json")
        self.collected_at: str = outputs.pop("collection_timestamp")
        self._calls = []
        for position, (key, output) in enumerate(outputs.items()):
            tool, _, args = key.partition(":")
            self._calls.append(Call(position, tool, json.loads(args or "{}"), output))

    def read(self, name: str) -> Any:
        """An empty object where the case lacks that file."""
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.exists() else {}

    def calls(self, tool: str) -> Iterator[Call]:
        return (call for call in self._calls if call.tool == tool)
