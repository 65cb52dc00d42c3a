"""The actions' parameters."""

from typing import ClassVar

from pydantic import Field, field_validator

from firsthand.actions.interface import Params
from firsthand.core.errors import InputError
from firsthand.integrations.kubernetes.objects import Ref

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")


class OnObject(Params):
    """Attributes:
    object: KIND/NAMESPACE/NAME, or Node/NAME.
    uid: Refuses another object of that name. By default, the one that the approver is shown.
    """

    kinds: ClassVar[tuple[str, ...]]

    object: str
    uid: str | None = Field(default=None, pattern=r"^[\w-]{1,64}$")

    @field_validator("object")
    @classmethod
    def _is_of_a_kind_that_it_acts_on(cls, text: str) -> str:
        try:
            ref = Ref.read(text)
        except InputError as error:
            raise ValueError(str(error).removesuffix(".")) from None
        if ref.kind not in cls.kinds:
            raise ValueError(f"give a {' or '.join(cls.kinds)}, not a {ref.kind}")
        return ref.id

    @property
    def ref(self) -> Ref:
        return Ref.read(self.object)


class OnPods(OnObject):
    """Attributes:
    stall_seconds: It has failed when its pods make no progress for this long.
    """

    stall_seconds: float | None = Field(default=None, ge=1, le=1200)


class OnWorkload(OnPods):
    """Attributes:
    generation: Refuses a workload that has changed. By default, as the approver is shown it.
    """

    kinds: ClassVar[tuple[str, ...]] = WORKLOADS

    generation: int | None = Field(default=None, ge=1)


class RollbackWorkload(OnWorkload):
    action: ClassVar[str] = "rollback_workload"

    revision: int | None = Field(default=None, ge=1)  # by default, the one before the present

    def __str__(self) -> str:
        revision = f"revision {self.revision}" if self.revision else "its previous revision"
        return f"Roll {self.object} back to {revision}"


class RestartWorkload(OnWorkload):
    action: ClassVar[str] = "restart_workload"

    def __str__(self) -> str:
        return f"Restart {self.object}"


class ScaleWorkload(OnWorkload):
    action: ClassVar[str] = "scale_workload"
    kinds: ClassVar[tuple[str, ...]] = ("Deployment", "StatefulSet")

    replicas: int = Field(ge=0, le=10_000)

    def __str__(self) -> str:
        return f"Scale {self.object} to {self.replicas} replica(s)"


class EvictPod(OnPods):
    action: ClassVar[str] = "evict_pod"
    kinds: ClassVar[tuple[str, ...]] = ("Pod",)

    def __str__(self) -> str:
        return f"Evict {self.object}"


class CordonNode(OnObject):
    action: ClassVar[str] = "cordon_node"
    kinds: ClassVar[tuple[str, ...]] = ("Node",)

    def __str__(self) -> str:
        return f"Cordon {self.object}"


class UncordonNode(OnObject):
    action: ClassVar[str] = "uncordon_node"
    kinds: ClassVar[tuple[str, ...]] = ("Node",)

    def __str__(self) -> str:
        return f"Uncordon {self.object}"
