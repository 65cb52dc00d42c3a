"""Why a container is never started: its image, its configuration, its volumes or its sandbox."""

import re

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks import lifecycle, volumes
from firsthand.integrations.kubernetes.checks.cluster import Cluster, ends_of, listed, spec, status
from firsthand.integrations.kubernetes.checks.crashes import out_of_memory
from firsthand.integrations.kubernetes.checks.faults import Absent, Fault, Seen
from firsthand.integrations.kubernetes.objects import Json, Obj, dig

_PULLING = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
# What the runtime said, the kind of fault, and what that means. The first that fits is taken.
_PULL_ERRORS = (
    (r"InvalidImageName|invalid reference", "image_not_found", "which is no valid name"),
    (r"pull policy of Never", "image_not_found", "which its imagePullPolicy Never can't fetch"),
    (r"no such host|: lookup \S+", "registry_unresolved", "whose registry doesn't resolve"),
    (r"\b429\b|toomanyrequests", "registry_rate_limit", "whose registry limits the pulls"),
    (r"\b40[13]\b|authoriz|denied|basic auth", "image_pull_denied", "which it may not pull"),
    (r"not ?found|manifest unknown|no match for", "image_not_found", "which doesn't exist"),
    (r"", "image_pull_failed", "which can't be pulled"),
)
_PULL_ADVICE = {
    "image_not_found": "Correct the image, or push it.",
    "registry_unresolved": "Correct the registry's name, or the nodes' DNS.",
    "registry_rate_limit": "Pull with credentials, or from a mirror.",
    "image_pull_denied": "Give it a valid imagePullSecret, and check the repository's name.",
    "image_pull_failed": "Check the image's name, and that the nodes can reach its registry.",
}
_ABSENT = re.compile(r'(secret|configmap) "([^"]+)" not found', re.I)
_NO_KEY = re.compile(r"couldn't find key (\S+) in |non-existent (?:config|secret) key: (\S+)")


def faults(cluster: Cluster, pod: Obj) -> list[Fault]:
    found = []
    for one in pods.statuses(pod):
        reason, message = (dig(one, f"state.waiting.{key}", "") for key in ("reason", "message"))
        if reason in _PULLING:
            found.append(_image(cluster, pod, one))
        elif reason in ("CreateContainerConfigError", "CreateContainerError"):
            # `kubectl describe` leaves out the message, which an event repeats.
            events = cluster.events(pod, "Failed$")
            message = message or next((event.get("message") for event in events), "")
            said = status(pod, f"Container {one['name']} of {pod} can't be created: {message}")
            found.append(
                _reference(cluster, pod, message, said) or _uncreated(cluster, pod, one, said)
            )
    started = any(dig(one, "state.running") or pods.last_end(one) for one in pods.statuses(pod))
    return found or ([] if started else _before_containers(cluster, pod))


def _image(cluster: Cluster, pod: Obj, one: Json) -> Fault:
    root, name, waiting = cluster.root(pod), one["name"], one["state"]["waiting"]
    image = next(c["image"] for c in pods.containers(pod) if c["name"] == name)
    words = f"Failed to (?:pull|apply).*{re.escape(image)}"
    messages = [event.get("message") for event in cluster.events(pod, "Failed|Inspect", words)]
    # The image's own name may hold any of the words that are looked for.
    error = " ".join([*waiting.values(), *messages]).replace(image, "")
    kind, meaning = next(row[1:] for row in _PULL_ERRORS if re.search(row[0], error, re.I))
    if kind == "image_pull_denied" and re.fullmatch(r"(?:docker.io/library/)?[^/]+", image):
        # Docker Hub answers so for what it lacks, and none of its official images is private.
        kind, meaning = "image_not_found", "which doesn't exist"
    advice = _PULL_ADVICE[kind]
    if kind == "image_pull_failed" and messages:
        meaning += f" ({': '.join(messages[0].split(': ')[-3:])[-160:]})"
    secrets = [use.ref for use in pods.uses(pod) if use.field == "imagePullSecrets"]
    if absent := [ref for ref in secrets if cluster.lacks(ref)]:
        meaning += f", and its imagePullSecret {absent[0].name} doesn't exist"
    elif unread := cluster.events(pod, "FailedToRetrieveImagePullSecret"):
        meaning += f", and the kubelet says: {unread[0].get('message', '').partition(';')[0]}"
    elif kind == "image_pull_denied" and not secrets:
        meaning += ", and it has no imagePullSecrets"
    text = f"Container {name} of {root} has the image {image}"
    said = cluster.event(pod, "Failed|Inspect", words) or status(
        pod, f"{pod}: {' '.join(waiting.values())}"
    )
    fields = (f"containers[{name}].image", "imagePullSecrets")
    return Fault(
        kind, root.ref, f"{text}, {meaning}.", advice, (spec(root, f"{text}."), said), fields
    )


def _reference(cluster: Cluster, pod: Obj, message: str, said: Seen) -> Fault | None:
    """The kubelet names what it misses, so this needs no access to Secrets."""
    root, absent, keyless = cluster.root(pod), _ABSENT.search(message), _NO_KEY.search(message)
    key = keyless and (keyless[1] or keyless[2])
    for use in pods.uses(pod):
        held, text = cluster.get(use.ref), f"{use.field} of {root} refers to {use.ref}"
        if absent and (use.ref.kind.lower(), use.ref.name) == (absent[1].lower(), absent[2]):
            if held:  # it has been made since
                return None
            kind = "missing_secret" if use.ref.kind == "Secret" else "missing_config_map"
            summary, advice = (
                f"{text}, which doesn't exist.",
                f"Create {use.ref}, or correct the name.",
            )
        elif key and use.key == key and key not in (keys := held.get("data", {}) if held else {}):
            has = f"; its keys are {listed(keys, 8)}" if keys else ""
            kind = "missing_secret_key" if use.ref.kind == "Secret" else "missing_config_key"
            text = f"{use.field} of {root} asks for the key {key} of {use.ref}"
            summary, advice = f"{text}, which has no such key{has}.", "Add it, or correct the key."
        else:
            continue
        evidence, lacks = (spec(root, f"{text}."), said), Absent(use.ref, key)
        return Fault(kind, root.ref, summary, advice, evidence, (use.field,), lacks=lacks)
    return None


def _uncreated(cluster: Cluster, pod: Obj, one: Json, said: Seen) -> Fault:
    root, place = cluster.root(pod), f"containers[{one['name']}]"
    if "runAsNonRoot" in said.text:
        text = f"Container {one['name']} of {root} has runAsNonRoot"
        summary = f"{text}, but no runAsUser other than root, so the kubelet won't start it."
        evidence, fields = (
            (spec(root, f"{text}."), said),
            ("securityContext", f"{place}.securityContext"),
        )
        return Fault("run_as_root", root.ref, summary, "Set a numeric runAsUser.", evidence, fields)
    return Fault(
        "container_not_created",
        root.ref,
        said.text,
        "Mend what the kubelet names.",
        (said,),
        (place,),
    )


def _before_containers(cluster: Cluster, pod: Obj) -> list[Fault]:
    root = cluster.root(pod)
    for event in cluster.events(pod, "FailedMount|FailedAttachVolume|FailedMapVolume"):
        message = event.get("message", "")
        said = cluster.event(pod, event.get("reason"), re.escape(message))
        assert said
        if _ABSENT.search(message) or _NO_KEY.search(message):
            if fault := _reference(cluster, pod, message, said):
                return [fault]
        elif not re.search("timed out waiting|deadline exceeded|not registered", message):
            return [volumes.unmounted(cluster, pod, message, said)]
    if not (said := cluster.event(pod, "FailedCreatePodSandBox|NetworkNotReady")):
        return []
    if "OOM" in said.text:
        return [out_of_memory(cluster, pod, pods.containers(pod)[-1]["name"], said)]
    node = pod.refers_to("Node", pod.get("spec.nodeName"))
    message = cluster.events(pod, "FailedCreatePodSandBox|NetworkNotReady")[0].get("message", "")
    if re.search("(?i)sysctl|RuntimeHandler|no runtime for|seccomp|apparmor|hostname", message):
        summary = f"The runtime refuses the sandbox that {root} asks for: {ends_of(message, 300)}"
        return [Fault("sandbox_refused", root.ref, summary, "Correct that field.", (said,), ("",))]
    summary = f"{node} can't create a pod's sandbox: {ends_of(message, 300)}"
    advice = f"Check the container runtime and the network plugin on {node.name}."
    link = lifecycle.runs_on(pod)
    own = cluster.faults_of(cluster.get(node)) or [
        Fault("node_sandbox", node, summary, advice, (said,))
    ]
    return [fault.behind(pod.ref, f"{pod} gets no sandbox on {node}.", said, link) for fault in own]
