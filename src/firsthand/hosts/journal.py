"""The host's own record of each key, in files that are made atomically.

A claim is linked into place before the action, and stays locked while its maker lives. Notes follow
as the action goes. So a reader can tell an action at work from one that was cut short.
"""

import fcntl
import json
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from firsthand.actions.interface import ActionError, Facts, Failure
from firsthand.core.value import Value
from firsthand.io import durable

FORMAT = 1


class Entry(Value):
    format: int = FORMAT
    request: str
    what: str
    at: float
    before: Facts  # what the rules saw
    facts: Facts = {}
    state: Literal["claimed", "done"] = "claimed"


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def id(self) -> str:
        """Two journals on one host don't know each other's keys, so each is a target."""
        path = self._folder / "id"
        # In this order, since another worker may make the id and then a claim meanwhile.
        if not path.exists() and not any(self._folder.glob("*.claim.json")):
            with (
                durable.draft(self._folder, secrets.token_hex(6)) as file,
                suppress(FileExistsError),
            ):
                os.link(file.name, path)
                durable.sync_folder(self._folder)
        found = path.read_text(errors="replace") if path.exists() else ""
        if not re.fullmatch(r"[0-9a-f]{12}\s*", found):
            # Under another id, every key that was carried out would be free again.
            raise ActionError(
                Failure.TRANSIENT,
                f"The journal's id, {path}, is damaged or gone, so what was done here is not "
                'known. Write back the 12 characters after "#" in a `target` of `firsthand audit '
                "--json`. To start a new journal, which knows no key, move its folder away.",
            )
        return found

    @contextmanager
    def claim(self, key: str, entry: Entry, deadline: float) -> Iterator[bool]:
        """False if the key has been claimed before."""
        with durable.draft(self._folder, entry.model_dump_json()) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                os.link(file.name, self._claim(key))
            except FileExistsError:
                yield False
                return
            self._void(key).unlink(missing_ok=True)
            durable.sync_folder(self._folder)
            # After the claim: whoever found none past the deadline then stays right.
            if time.time() > deadline:
                self.withdraw(key, entry)
                raise ActionError(Failure.TRANSIENT, "It reached the journal after its deadline.")
            yield True

    def note(self, key: str, entry: Entry) -> None:
        durable.write(self._outcome(key), entry.model_dump_json())

    def read(self, key: str) -> tuple[Entry, bool] | None:
        """The entry, and whether its maker is still at work."""
        try:
            with self._claim(key).open("rb") as file:
                text, at_work = file.read(), False
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    at_work = True
                if not self._claim(key).exists():  # its maker has just withdrawn it
                    return None
        except FileNotFoundError:
            # A note is made after its claim, and removed before it.
            if self._outcome(key).exists() and not self._claim(key).exists():
                raise _damaged(self._claim(key), key) from None
            return None
        path = self._claim(key)
        with suppress(FileNotFoundError):
            text, path = self._outcome(key).read_bytes(), self._outcome(key)
        try:
            if json.loads(text)["format"] > FORMAT:
                raise ActionError(Failure.UNREADABLE, "The journal is newer. Upgrade Firsthand.")
            return Entry.model_validate_json(text), at_work
        except (ValueError, LookupError, TypeError):
            raise _damaged(path, key) from None

    def withdraw(self, key: str, entry: Entry) -> None:
        """For a claim that is known to have done nothing. The key is then free again."""
        if (found := self.read(key)) and found[0].at == entry.at:
            self._outcome(key).unlink(missing_ok=True)
            self._claim(key).replace(self._void(key))
            durable.sync_folder(self._folder)

    def is_withdrawn(self, key: str) -> bool:
        return self._void(key).exists() and not self._claim(key).exists()

    def _outcome(self, key: str) -> Path:
        return self._folder / f"{key}.outcome.json"

    def _void(self, key: str) -> Path:
        return self._folder / f"{key}.withdrawn.json"

    def _claim(self, key: str) -> Path:
        return self._folder / f"{key}.claim.json"


def _damaged(path: Path, key: str) -> ActionError:
    return ActionError(
        Failure.UNREADABLE,
        f"The journal's file {path} is damaged or gone, so this key may have been carried out. "
        f"Restore it, or look at the host, and if nothing was done, delete {key}.* there.",
    )
