"""An action that is one JSON patch, which tests the pin and records the key as well."""

from abc import abstractmethod
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from firsthand.actions.interface import ActionError, Check, Failure, Operation, Receipt
from firsthand.actions.request import digest
from firsthand.core.value import Value
from firsthand.integrations.kubernetes.api import Api, Refused
from firsthand.integrations.kubernetes.fixes.action import KubernetesAction, P, Plan
from firsthand.integrations.kubernetes.objects import Json, Obj

ANNOTATION = "firsthand/actions"
_KEPT = 10


class Record(Value):
    """What the object itself remembers of an action, so that any worker can look it up."""

    id: str
    request: str
    what: str
    state: str  # a digest of what it set
    generation: int | None  # that it led to


_RECORDS = TypeAdapter(list[Record])


def records(obj: Obj | None) -> dict[str, Record]:
    with suppress(ValidationError):  # anyone may edit an annotation
        text = obj.annotations.get(ANNOTATION, "[]") if obj else "[]"
        return {record.id: record for record in _RECORDS.validate_json(text)}
    return {}


def annotate(metadata: str, present: dict[str, str], name: str, value: str) -> list[Json]:
    """The steps that set one annotation of the metadata at that path."""
    path = f"{metadata}/annotations"
    if present:
        return [{"op": "add", "path": f"{path}/{name.replace('/', '~1')}", "value": value}]
    # The test keeps it from dropping an annotation that was added a moment ago.
    return [_test(path, None), {"op": "add", "path": path, "value": {name: value}}]


def _test(path: str, value: object) -> Json:
    return {"op": "test", "path": path, "value": value}


class PatchAction(KubernetesAction[P]):
    @abstractmethod
    def state_of(self, obj: Obj) -> object:
        """The part of the object that it sets."""

    @abstractmethod
    def check(self, api: Api, obj: Obj, op: Operation[P]) -> Check:
        """For an object that has its patch."""

    def send(self, writer: Api, obj: Obj, plan: Plan, op: Operation[P], trial: bool) -> None:
        generation = obj.get("metadata.generation")
        record = Record(
            id=op.id,
            request=op.request,
            what=str(op.params),
            state=digest(plan.state),
            generation=generation and generation + 1,
        )
        kept = _RECORDS.dump_json([*records(obj).values(), record][-_KEPT:]).decode()
        # A node has no generation. Its version changes with its status too, and then the server
        # answers 409 and the run looks again.
        version = {
            "path": "/metadata/resourceVersion",
            "value": obj.get("metadata.resourceVersion"),
        }
        patch = [
            _test("/metadata/uid", obj.uid),
            _test("/metadata/generation", generation)
            if generation
            else version | {"op": "replace"},
            *plan.patch,
            *annotate("/metadata", obj.annotations, ANNOTATION, kept),
        ]
        try:
            writer.send(
                "PATCH",
                writer.path(obj.ref),
                json=patch,
                headers={"Content-Type": "application/json-patch+json"},
                params={"fieldManager": "firsthand"} | ({"dryRun": "All"} if trial else {}),
            )
        except Refused as error:
            # For a test that fails, the server says no more than this.
            if error.status == 422 and "rejected our request" in str(error):
                why = f"{obj.ref.id} changed just before the patch, which did nothing."
                raise ActionError(Failure.REFUSED, why) from None
            raise

    def lookup(self, op: Operation[P]) -> Receipt | None:
        with self.connected() as api:
            record = records(api.get(op.params.ref)).get(op.id)
        if not record:
            return None
        return Receipt(ref=op.id, differs=None if record.request == op.request else record.what)

    def verify(self, op: Operation[P], receipt: Receipt) -> Check:
        with self.connected() as api:
            obj = self.still_patched(api, op)
            return self.check(api, obj, op) if obj else self.undone(op)

    def still_patched(self, api: Api, op: Operation[P]) -> Obj | None:
        obj = api.get(op.params.ref)
        if not obj or not (record := records(obj).get(op.id)):
            return None
        # Either will do: admission may adjust what was set, and an autoscaler moves the generation.
        untouched = record.generation and record.generation == obj.get("metadata.generation")
        return obj if untouched or record.state == digest(self.state_of(obj)) else None

    def undone(self, op: Operation[P]) -> Check:
        why = f"{op.params.object} was patched, but something has changed or deleted it since."
        return Check.failed(why, "applied")
