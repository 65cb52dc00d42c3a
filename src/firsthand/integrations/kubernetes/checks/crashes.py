"""Why a container that starts doesn't stay up."""

import re
from dataclasses import replace

from firsthand.core.text import one_line
from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks.cluster import (
    RECENT,
    Cluster,
    ends_of,
    listed,
    spec,
    status,
)
from firsthand.integrations.kubernetes.checks.faults import Fault, Seen
from firsthand.integrations.kubernetes.checks.revisions import ANY_FIELD
from firsthand.integrations.kubernetes.logs import Line, is_error
from firsthand.integrations.kubernetes.objects import Json, Obj, dig, seconds

_IN_USE = re.compile(r"(?i)already in use|address in use|EADDRINUSE|PortInUse")
_DENIED = re.compile(r"(?i)permission denied|read-only file ?system|EACCES|EROFS|not permitted")
_NO_PROGRAM = re.compile(r"executable file not found|exec: .*(?:no such file|denied)|exec format")
_CHANGED_BEFORE = 3600  # seconds in which a ConfigMap's change is suspected of a crash


def is_looping(cluster: Cluster, one: Json) -> bool:
    """Whether it has yet to outlive its last run by enough to count as recovered."""
    end = dig(one, "lastState.terminated", {})
    began, ended = (seconds(end.get(key)) or 0 for key in ("startedAt", "finishedAt"))
    up = cluster.now - (seconds(dig(one, "state.running.startedAt")) or cluster.now)
    return bool(end) and up < min(RECENT, 2 * (ended - (began or ended)) + 20)


def is_unstable(cluster: Cluster, one: Json) -> bool:
    """Ready at this moment, but between two crashes."""
    repeated = one.get("restartCount", 0) > 1 or pods.last_end(one).get("reason") == "OOMKilled"
    return bool(one.get("ready")) and repeated and is_looping(cluster, one)


def last_lines(cluster: Cluster, pod: Obj, one: Json) -> list[Line]:
    """Of its last run that ended, and then of the one since."""
    before, since = (cluster.log(pod, one["name"], previous) for previous in (True, False))
    return [*before, *(line for line in since if line not in before)]


def definite(cluster: Cluster, pod: Obj, one: Json) -> Fault | None:
    """What the kernel, the runtime or the log puts beyond doubt."""
    end, name, root = pods.last_end(one), one["name"], cluster.root(pod)
    ended = _ended(pod, one)
    message = f"{end.get('message', '')} {dig(one, 'state.waiting.message', '')}"
    failed = cluster.event(pod, "Failed$", "OOM") if end.get("reason") == "StartError" else None
    if end.get("reason") == "OOMKilled" or "OOM-killed" in message or failed:
        return out_of_memory(cluster, pod, name, ended)
    if _NO_PROGRAM.search(message):
        command = " ".join(container_of(pod, name).get("command", ())[:3])
        text = f"Container {name} of {root} runs {command or 'the entry point of its image'}"
        summary = f"{text}, which can't be executed: {_why(message)}."
        fields = (f"containers[{name}].command", f"containers[{name}].image")
        evidence = (spec(root, f"{text}."), ended)
        return Fault("bad_command", root.ref, summary, "Correct the command.", evidence, fields)
    for line in reversed(last_lines(cluster, pod, one)):
        if _IN_USE.search(line.text):
            return _port_taken(cluster, pod, name, line)
    return None


def by_its_log(cluster: Cluster, pod: Obj, one: Json) -> list[Fault]:
    end, name, root = pods.last_end(one), one["name"], cluster.root(pod)
    lines, ended = last_lines(cluster, pod, one), _ended(pod, one)
    errors = [line for line in lines if is_error(line.text)]
    if denied := next((line for line in errors[-4:] if _DENIED.search(line.text)), None):
        return [_denied(cluster, pod, name, denied)]
    if end.get("exitCode") == 0:
        text = f"Container {name} of {root} exits with code 0, and is then started again"
        advice = "Give it a command that stays in the foreground, or run it as a Job."
        evidence = (ended, spec(root, f"The pods of {root} have restartPolicy Always."))
        return [Fault("exits_at_once", root.ref, f"{text}.", advice, evidence, (ANY_FIELD,))]
    line = next(reversed(errors or lines), None)
    said = line.text if line else end.get("message", "")
    summary = f"Container {name} of {root} exits with code {end.get('exitCode')}"
    summary += f", after: {ends_of(said, 260).rstrip('.')}." if said else ", and logs nothing."
    logged = cluster.logged(pod, name, line) if line else None
    advice = f"Read its log: kubectl logs {pod.ref.kubectl} -c {name} --previous."
    # Its last error need not be why it ended.
    fault = Fault("crash", root.ref, summary, advice, (ended, logged), (ANY_FIELD,), inferred=True)
    return [_from_config(cluster, pod, fault, " ".join(e.text for e in errors[-3:]) or said)]


def out_of_memory(cluster: Cluster, pod: Obj, name: str, said: Seen) -> Fault:
    root, limit = cluster.root(pod), dig(container_of(pod, name), "resources.limits.memory")
    text = f"Container {name} of {root} has "
    text += f"a memory limit of {limit}" if limit else "no memory limit"
    where = "exceeding it" if limit else f"lack of memory on Node {pod.get('spec.nodeName')}"
    return Fault(
        "out_of_memory",
        root.ref,
        f"{text}, and is OOMKilled for {where}.",
        "Raise its memory request and limit, or find what uses the memory.",
        (spec(root, f"{text}."), said),
        (f"containers[{name}].resources", f"containers[{name}]"),
    )


def container_of(pod: Obj, name: str) -> Json:
    return next((one for one in pods.containers(pod) if one["name"] == name), {})


def _why(message: str) -> str:
    return message.rpartition("exec: ")[2].partition(": unknown")[0].strip()[:160]


def _ended(pod: Obj, one: Json) -> Seen:
    end = pods.last_end(one)
    text = f"Container {one['name']} of {pod} last ended with {end.get('reason', 'Error')}, code "
    return status(pod, f"{text}{end.get('exitCode')}. {end.get('message', '')}")


def _port_taken(cluster: Cluster, pod: Obj, name: str, line: Line) -> Fault:
    root = cluster.root(pod)
    others = [one for one in pod.each("spec.containers") if one["name"] != name]
    declared = [p["containerPort"] for p in dig(container_of(pod, name), "ports", ())]
    named = re.findall(r"(?i)(?:port |[\d\]:]:| :)(\d{2,5})\b(?![:.]\d)", line.text[-120:])
    port = next(iter([*named[-1:], *declared]), "")
    holders = [one["name"] for one in others if port and re.search(rf"\b{port}\b", str(one))]
    if others:
        rival = f"container {listed(holders or [one['name'] for one in others])}"
        text = f"Container {name} of {root} shares its pod's network with {rival}"
    else:
        text = f"Container {name} of {root} has hostNetwork {pod.get('spec.hostNetwork', False)}"
    return Fault(
        "port_conflict",
        root.ref,
        f"{text}, and can't listen on its port{port and ' '}{port}, which is already in use.",
        "Move one of them to another port.",
        (cluster.logged(pod, name, line), spec(root, f"{text}.")),
        ("containers", "hostNetwork"),
    )


def _denied(cluster: Cluster, pod: Obj, name: str, line: Line) -> Fault:
    root, container = cluster.root(pod), container_of(pod, name)
    context = pod.get("spec.securityContext", {}) | dig(container, "securityContext", {})
    keys = ("runAsUser", "fsGroup", "readOnlyRootFilesystem")
    settings = [f"{key} {context[key]}" for key in keys if context.get(key)]
    mounts = [
        f"{mount['name']} at {mount['mountPath']}{' (readOnly)' * mount.get('readOnly', False)}"
        for mount in dig(container, "volumeMounts", ())
        if not mount["mountPath"].startswith("/var/run/secrets")
    ]
    text = f"Container {name} of {root} has {listed(settings + mounts or ['no volume'])}"
    place = f"containers[{name}]"
    return Fault(
        "permission_denied",
        root.ref,
        f"{text}, and ends with: {ends_of(line.text, 200).rstrip('.')}.",
        "Give its user the right: a writable volume there, fsGroup, or the files' owner.",
        (cluster.logged(pod, name, line), spec(root, f"{text}.")),
        ("securityContext", "volumes", f"{place}.securityContext", f"{place}.volumeMounts", place),
    )


def _from_config(cluster: Cluster, pod: Obj, crash: Fault, said: str) -> Fault:
    """A ConfigMap is to blame if the error names a key of it, and it changed after it was made."""
    for use in pods.uses(pod):
        config = cluster.get(use.ref) if use.ref.kind == "ConfigMap" else None
        changed = config.time("metadata.changed") if config else None
        if not config or not changed or cluster.now - changed > _CHANGED_BEFORE:
            continue
        for key, value in config.get("data", {}).items():
            is_named = key in said or (len(value) > 3 and value.strip() in said)
            if is_named and use.key in (None, key) and changed > config.created:
                text = f"{config} has {key}: {one_line(value.strip(), 80)}, "
                text += f"and was changed {cluster.when(changed)}."
                reads = spec(pod, f"{use.field} of {pod} reads {config}.")
                found = replace(
                    crash,
                    kind="bad_config",
                    at=config.ref,
                    summary=f"{text} {crash.summary}",
                    advice=f"Correct {key}: kubectl edit {config.ref.kubectl}",
                    evidence=(spec(config, text), *crash.evidence[::-1]),
                    fields=(key,),
                    inferred=False,
                )
                return found.behind(pod.ref, crash.summary, *crash.evidence, reads)
    return crash
