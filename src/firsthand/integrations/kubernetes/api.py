"""Requests to the API server. lightkube supplies the kubeconfig, TLS and credentials."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from firsthand.core.text import one_line
from firsthand.hosts.host import Unavailable
from firsthand.integrations.kubernetes import KubernetesSettings
from firsthand.integrations.kubernetes.kinds import KINDS, Kind
from firsthand.integrations.kubernetes.objects import Json, Obj, Ref

if TYPE_CHECKING:
    import httpx2

_SECONDS = 5  # for one request
_PAGE = 250
_BUILT_IN = re.compile(r"[^.]*|.*\.k8s\.io")  # of groups
LOG_LINES, _LOG_BYTES = 300, 2**19


class Refused(Exception):
    """The server answered with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(one_line(message, 300))
        self.status, self.body = status, message


class NoAnswer(Exception):
    """`sent` is whether the request may have arrived."""

    def __init__(self, message: str, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


class Api:
    """Each method raises Refused or NoAnswer."""

    def __init__(self, client: "httpx2.Client") -> None:
        self._client = client
        self.server = str(client.base_url).rstrip("/")
        self._kinds = dict(KINDS)

    def get(self, ref: Ref) -> Obj | None:
        try:
            return Obj(self.send("GET", self.path(ref)))
        except Refused as error:
            if error.status == 404:
                return None
            raise

    def items(
        self, kind: str, namespace: str = "", labels: str = "", fields: str = ""
    ) -> Iterator[Obj]:
        """Asks for each page only when the one before has been used."""
        path, known = self.path(Ref(kind, namespace, "")), self.kind(kind)
        query = {"limit": str(_PAGE), "labelSelector": labels, "fieldSelector": fields}
        while True:
            page = self.send("GET", path, params={k: v for k, v in query.items() if v})
            for item in page.get("items") or ():
                yield Obj(item | {"kind": known.name, "apiVersion": known.version})
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def log(self, pod: Ref, container: str, previous: bool) -> str:
        query = {"container": container, "tailLines": LOG_LINES, "limitBytes": _LOG_BYTES}
        query |= {"previous": previous, "timestamps": True}
        text = self.request("GET", f"{self.path(pod)}/log", params=query).text
        # The kubelet says so with a 200, once it has removed that container.
        return "" if text.startswith("unable to retrieve container logs") else text

    def path(self, ref: Ref) -> str:
        kind = self.kind(ref.kind)
        parts = [kind.plural, ref.name]
        parts = ["namespaces", ref.namespace, *parts] if ref.namespace else parts
        base = f"/{'apis' if kind.group else 'api'}/{kind.version}"
        return "/".join([base, *(quote(part, safe="") for part in parts if part)])

    def kind(self, word: str) -> Kind:
        if word not in self._kinds:
            found = next((kind for kind in self._served() if kind.is_called(word)), None)
            if not found:
                raise Refused(400, f"the cluster has no kind {word}; see `kubectl api-resources`")
            self._kinds[word] = self._kinds[found.name] = found
        return self._kinds[word]

    def custom_kinds(self) -> list[str]:
        found = [k for k in self._served() if k.namespaced and not _BUILT_IN.fullmatch(k.group)]
        for kind in reversed(found):  # so that the preferred version stays
            self._kinds[f"{kind.plural}.{kind.group}"] = kind
            self._kinds |= {} if kind.name in KINDS else {kind.name: kind}
        return list(dict.fromkeys(f"{k.plural}.{k.group}" for k in found if k.name not in KINDS))

    def send(self, method: str, path: str, **options: Any) -> Json:
        """The options are those of httpx, such as `json` and `headers`."""
        answer: Json = self.request(method, path, **options).json()
        return answer

    def request(self, method: str, path: str, **options: Any) -> "httpx2.Response":
        import httpx2

        try:
            answer = self._client.request(method, path, **options)
        except httpx2.TransportError as error:
            sent = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            why = f"{type(error).__name__}: {error}"
            raise NoAnswer(f"{self._client.base_url} gave no answer ({why})", sent) from None
        if answer.is_success:
            return answer
        message = answer.text
        with suppress(ValueError, LookupError, TypeError):
            message = answer.json()["message"]
        raise Refused(answer.status_code, message or answer.reason_phrase)

    def _served(self) -> Iterator[Kind]:
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        for group in self.send("GET", "/apis", headers={"Accept": accept}).get("items", ()):
            for version in group["versions"]:  # the preferred one first
                for one in version.get("resources", ()):
                    yield Kind(
                        one.get("responseKind", {}).get("kind", ""),
                        f"{group['metadata']['name']}/{version['version']}",
                        one["resource"],
                        one["scope"] == "Namespaced",
                        next(iter(one.get("shortNames", ())), ""),
                    )


@contextmanager
def connect(settings: KubernetesSettings, fix: bool = False) -> Iterator[Api]:
    """Raises Unavailable where there is no library or no usable kubeconfig."""
    try:
        import httpx2
        import yaml
        from lightkube import ConfigError, KubeConfig
        from lightkube.config import client_adapter
    except ImportError:
        raise Unavailable(
            "lightkube is not installed; run `pip install 'firsthand[kubernetes]'`"
        ) from None
    path = (fix and settings.fix_kubeconfig) or settings.kubeconfig
    context = (fix and settings.fix_context) or settings.context
    # lightkube would put the pod's own account before KUBECONFIG, and can't merge several files.
    path = path or os.environ.get("KUBECONFIG", "").split(os.pathsep)[0]
    try:
        config = (KubeConfig.from_file(path) if path else KubeConfig.from_env()).get(context)
        assert config
        options = client_adapter.ConnectionParams(timeout=httpx2.Timeout(_SECONDS))
        client = client_adapter.Client(config, options)
    except (ConfigError, yaml.YAMLError, OSError, LookupError, TypeError, AssertionError) as error:
        why = str(error) if isinstance(error, ConfigError | OSError) else "it is damaged"
        raise Unavailable(
            f"there is no usable kubeconfig ({why}); set KUBECONFIG or kubernetes.kubeconfig"
        ) from None
    with client:
        yield Api(client)
