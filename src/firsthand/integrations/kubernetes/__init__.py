"""Kubernetes, read through its API or from a saved dump."""

from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from firsthand.core.value import Setting
from firsthand.diagnosis.integration import Integration

if TYPE_CHECKING:
    from firsthand.config.settings import Settings

TYPE = "kubernetes"
HEALTH = "kubernetes_health"  # the object doesn't do its job
OTHER_MEASURE = "kubernetes_other"  # the alert measures what the API doesn't show


class KubernetesSettings(Setting):
    kubeconfig: str | None = None  # by default the pod's service account, or else KUBECONFIG
    context: str | None = None
    cluster: str | None = None  # alerts whose `cluster` label names another are not answered
    dump: str | None = None  # a file or folder that is read in place of the API
    fixes: bool = False
    fix_kubeconfig: str | None = None
    fix_context: str | None = None

    @model_validator(mode="after")
    def _a_dump_is_not_live(self) -> Self:
        if self.dump and (self.fixes or self.kubeconfig or self.context):
            raise ValueError("with `dump`, leave out `kubeconfig`, `context` and `fixes`")
        return self


kubernetes = Integration(
    TYPE,
    kinds={HEALTH: TYPE, OTHER_MEASURE: TYPE},
    overview=[HEALTH],
    settings=KubernetesSettings,
    package=__name__,
)
kubernetes.reads(lambda request: request.alert.label(request.settings.prometheus.cluster_label))


def configured(settings: "Settings") -> KubernetesSettings | None:
    """Its table, which turns it on even when empty."""
    return settings.table(TYPE, KubernetesSettings) if TYPE in dict(settings) else None
