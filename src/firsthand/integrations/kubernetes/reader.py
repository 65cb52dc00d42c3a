"""Reads from the API or a dump within limits, and remembers what it was and wasn't shown."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from firsthand.integrations.kubernetes.api import Api, NoAnswer, Refused
from firsthand.integrations.kubernetes.dump import Dump
from firsthand.integrations.kubernetes.logs import Line, log_name, reduce
from firsthand.integrations.kubernetes.objects import Json, Obj, Ref, selector_text
from firsthand.integrations.kubernetes.store import Store
from firsthand.integrations.kubernetes.trim import trimmed

T = TypeVar("T")

MOST = 500  # objects from one list
_CUSTOM_KINDS = 100
_SECONDS = 14
_LOG_CHARACTERS = 400_000


class Reader:
    def __init__(self, source: Api | Dump) -> None:
        self.source = source
        self.store = Store()
        self.logs: dict[str, list[Line]] = {}
        self.unread: dict[str, list[str]] = {}  # what, by why
        self.requests = 0
        self._answers: dict[object, object] = {}
        self._deadline = time.monotonic() + _SECONDS
        self._room = _LOG_CHARACTERS

    def get(self, ref: Ref) -> Obj | None:
        if self.store.get(ref) or self.store.lacks(ref):
            return self.store.get(ref)

        def read() -> Obj | None:
            if found := self.source.get(ref):
                return self.keep([found])[0]
            self.store.absent.add(ref)
            return None

        return self._once(ref, ref.kind, read)

    def search(
        self,
        kind: str,
        namespace: str = "",
        selector: Json | None = None,
        fields: str = "",
        optional: bool = False,
    ) -> tuple[list[Obj], bool]:
        """The first of those that fit, and whether that is all of them. None is kept.

        What an `optional` search misses is no gap.
        """
        labels, what = selector_text(selector or {}), "" if optional else kind

        def read() -> tuple[list[Obj], bool]:
            if isinstance(self.source, Dump):
                items = self.source.items(kind, namespace, selector, fields)
            else:
                items = self.source.items(kind, namespace, labels, fields)
            found = list(islice(items, MOST))
            if len(found) == MOST:
                self.note(what, f"only the first {MOST} were read")
            return found, len(found) < MOST

        return self._once((kind, namespace, labels, fields), what, read) or ([], False)

    def all(self, kind: str, namespace: str = "") -> list[Obj]:
        """Keeps them."""
        found, whole = self.search(kind, namespace)
        if whole:
            self.store.whole.add((kind, namespace))
        return self.keep(found)

    def custom_kinds(self) -> list[str]:
        """Those that live in namespaces."""
        return (self._once("kinds", "", self.source.custom_kinds) or [])[:_CUSTOM_KINDS]

    def keep(self, objects: Iterable[Obj]) -> list[Obj]:
        kept = [self.store.get(obj.ref) or trimmed(obj) for obj in objects]
        for obj in kept:
            self.store.add(obj)
        return kept

    def log(self, pod: Ref, container: str, previous: bool = False) -> list[Line]:
        name = log_name(pod, container, previous)
        if name not in self.logs and self._room > 0:
            text = self._once(name, "logs", lambda: self.source.log(pod, container, previous))
            if text is not None:
                self.logs[name] = reduce(text)
                self._room -= sum(len(line.text) for line in self.logs[name])
        elif name not in self.logs:
            self.note("logs", "there were too many")
        return self.logs.get(name, [])

    def note(self, what: str, why: str) -> None:
        # A check that needs a Secret says so itself, since no access is the default.
        if what not in ("", "Secret") and what not in self.unread.setdefault(why, []):
            self.unread[why].append(what)

    def _once(self, key: object, what: str, read: Callable[[], T]) -> T | None:
        if key not in self._answers:
            self._answers[key] = self._tried(what, read)
        return self._answers[key]  # type: ignore[return-value]

    def _tried(self, what: str, read: Callable[[], T]) -> T | None:
        if time.monotonic() > self._deadline:
            self.note(what, f"the {_SECONDS} s for reading ran out")
            return None
        self.requests += 1
        try:
            return read()
        except Refused as error:
            if error.status == 403:
                self.note(what, "forbidden; see `firsthand doctor`")
            elif (what, error.status) != ("logs", 400):  # its container has not started
                self.note(what, str(error)[:120])
        except NoAnswer:
            self.note(what, "no answer came")
        return None
