"""Objects in memory, with a record of what is known not to exist."""

from collections import defaultdict
from collections.abc import Iterable

from firsthand.integrations.kubernetes.objects import Obj, Ref


class Store:
    def __init__(self, objects: Iterable[Obj] = ()) -> None:
        self.absent: set[Ref] = set()
        self.whole: set[tuple[str, str]] = set()  # the kinds, by namespace, of which it has all
        self._objects = defaultdict[str, dict[Ref, Obj]](dict)
        for obj in objects:
            self.add(obj)

    def add(self, obj: Obj) -> None:
        self._objects[obj.kind][obj.ref] = obj

    def get(self, ref: Ref | None) -> Obj | None:
        return self._objects[ref.kind].get(ref) if ref else None

    def all(self, kind: str, namespace: str = "") -> list[Obj]:
        return [o for o in self._objects[kind].values() if namespace in ("", o.namespace)]

    def everything(self) -> list[Obj]:
        return [obj for objects in self._objects.values() for obj in objects.values()]

    def has_all(self, kind: str, namespace: str = "") -> bool:
        return not self.whole.isdisjoint([(kind, namespace), (kind, "")])

    def lacks(self, ref: Ref) -> bool:
        """True only if it was looked for. What couldn't be read is not thereby absent."""
        return not self.get(ref) and (ref in self.absent or self.has_all(ref.kind, ref.namespace))
