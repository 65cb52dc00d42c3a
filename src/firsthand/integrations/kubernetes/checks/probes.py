"""Probes that fail because of how they ask, and not because the application is unwell."""

import re

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks.cluster import Cluster, ends_of, listed, spec
from firsthand.integrations.kubernetes.checks.crashes import container_of, last_lines
from firsthand.integrations.kubernetes.checks.faults import Fault, Seen
from firsthand.integrations.kubernetes.logs import LISTENS
from firsthand.integrations.kubernetes.objects import Json, Obj, dig, seconds

_WAYS = {"httpGet": "HTTP", "grpc": "gRPC", "tcpSocket": "TCP", "exec": "a command"}
_OTHER_PROTOCOL = re.compile(
    r"malformed HTTP|HTTP response to HTTPS|not look like a TLS|frame too large|server preface"
    r"|does not implement the grpc health|HTTP/1.x transport connection broken"
)
_NOT_OPEN = re.compile(r"connection refused|failed to connect")
_SLOW = re.compile(r"deadline exceeded|Timeout exceeded|timed out|did not complete within")
_STARTING = 60  # seconds past a readiness probe's delay, in which a closed port is no fault


def has_killed(cluster: Cluster, pod: Obj, one: Json) -> bool:
    return bool(_killer(cluster, pod, one))


def fault(cluster: Cluster, pod: Obj, one: Json) -> Fault | None:
    """Of the probe that restarts the container, or else the one that keeps it unready."""
    container = container_of(pod, one["name"])
    starting = "startupProbe" in container and one.get("started") is False
    role = _killer(cluster, pod, one) or ("startup" if starting else "readiness")
    probe, events = container.get(f"{role}Probe"), _failures(cluster, pod, one, role)
    if not probe or not events:
        return None
    # A probe is refused while its server starts or stops, so any other answer says more.
    messages = sorted((e.get("message") for e in events), key=lambda m: bool(_NOT_OPEN.search(m)))
    said = cluster.event(pod, "Unhealthy", re.escape(messages[0]))
    assert said
    asking = _Asking(cluster, pod, one, role, probe, said)
    found = asking.wrong_port(messages[0]) or asking.wrong_question(messages[0])
    if found and not (role == "readiness" and _was_ready(pod, one)):
        return found
    return asking.no_answer(messages[0])


def _was_ready(pod: Obj, one: Json) -> bool:
    """A probe that this very run has passed asks the right question."""
    began = seconds(dig(one, "state.running.startedAt"))
    turned = seconds(pod.condition("Ready").get("lastTransitionTime"))
    return bool(began and turned and turned > began)


def open_ports(cluster: Cluster, pod: Obj) -> dict[int, Seen]:
    """The ports that its containers say that they listen on."""
    return {
        int(port): cluster.logged(pod, one["name"], line)
        for one in pods.statuses(pod)
        for line in last_lines(cluster, pod, one)
        for port in LISTENS.findall(line.text)
    }


def declared_ports(obj: Obj) -> list[Json]:
    return [port for container in pods.containers(obj) for port in dig(container, "ports", ())]


def port_of(pod: Obj, probe: Json) -> int | str | None:
    """A name stays one only if no container has a port of that name."""
    port = next((dig(probe, f"{way}.port") for way in _WAYS if way in probe), None)
    named = (p["containerPort"] for p in declared_ports(pod) if port and p.get("name") == port)
    found: int | str | None = next(named, port)
    return found


def _failures(cluster: Cluster, pod: Obj, one: Json, role: str) -> list[Obj]:
    own = (None, f"spec.containers{{{one['name']}}}", f"spec.initContainers{{{one['name']}}}")
    events = cluster.events(pod, "Unhealthy", f"^{role.title()} probe")
    return [event for event in events if event.get("involvedObject.fieldPath") in own]


def _killer(cluster: Cluster, pod: Obj, one: Json) -> str | None:
    for role in ("startup", "liveness"):
        said = cluster.events(pod, "Killing", f"Container {one['name']} failed {role} probe")
        # The kubelet drops events of a pod that has many, but its signal shows in the exit code.
        signalled = pods.last_end(one).get("exitCode") in (137, 143)
        if said or (signalled and _failures(cluster, pod, one, role)):
            return role
    return None


class _Asking:
    """One probe that fails."""

    def __init__(
        self, cluster: Cluster, pod: Obj, one: Json, role: str, probe: Json, said: Seen
    ) -> None:
        self.cluster, self.pod, self.status, self.role = cluster, pod, one, role
        self.probe, self.said = probe, said
        self.root, self.port = cluster.root(pod), port_of(pod, probe)
        self.way = next((way for way in _WAYS if way in probe), "exec")
        self.name = f"The {role} probe of container {one['name']} in {self.root}"
        self.logged = open_ports(cluster, pod)

    def wrong_port(self, message: str) -> Fault | None:
        if isinstance(self.port, str):
            text = f"asks the port named {self.port}, but no container has a port of that name"
            return self._fault("probe_port", text, "Correct the probe's port.")
        if not self.port or self.port in self.logged or not _NOT_OPEN.search(message):
            return None
        declared = [port["containerPort"] for port in declared_ports(self.pod)]
        if self.port in declared and (not self.logged or len(declared) > 1):
            return None
        if not (ports := list(self.logged) or declared):
            return None
        verb = "listens on" if self.logged else "declares"
        text = f"asks port {self.port}, but the container {verb} {listed(ports)}"
        log = next(iter(self.logged.values()), None)
        return self._fault("probe_port", text, "Make the two ports the same.", log)

    def wrong_question(self, message: str) -> Fault | None:
        scheme = dig(self.probe, "httpGet.scheme") or _WAYS[self.way]
        if _OTHER_PROTOCOL.search(message) or self._others_speak_otherwise(message):
            text = f"speaks {scheme} to port {self.port}, which answers in another protocol"
            return self._fault("probe_protocol", text, "Use the protocol that the port serves.")
        if code := re.search(r"statuscode: (40[0-5])", message):
            text = f"asks the path {dig(self.probe, 'httpGet.path', '/')}, and gets {code[1]}"
            return self._fault("probe_path", text, "Correct the probe's path.")
        if self.way == "exec" and re.search("not found|no such file or directory: unk", message):
            command = " ".join(dig(self.probe, "exec.command", ()))[:120]
            text = f"runs {command}, which the image doesn't have"
            return self._fault("probe_command", text, "Correct the probe's command.")
        return None

    def no_answer(self, message: str) -> Fault | None:
        delay, period, tries, timeout = (
            self.probe.get(key, default)
            for key, default in (
                ("initialDelaySeconds", 0),
                ("periodSeconds", 10),
                ("failureThreshold", 3),
                ("timeoutSeconds", 1),
            )
        )
        closed = _NOT_OPEN.search(message)
        if closed and self.role != "readiness":
            text = (
                f"gives it about {delay + period * tries} s to start (initialDelaySeconds {delay}, "
                f"periodSeconds {period}, failureThreshold {tries}), and the kubelet restarts it "
                f"before it answers on port {self.port}"
            )
            return self._fault("slow_start", text, "Give it longer, best with a startupProbe.")
        began = seconds(dig(self.status, "state.running.startedAt")) or self.cluster.now
        if self.role != "liveness" and closed and self.cluster.now - began < delay + _STARTING:
            return None
        if not closed and _SLOW.search(message):
            text = f"has timeoutSeconds {timeout}, and the container takes longer to answer"
            return self._fault("probe_timeout", text, "Raise it, or find why the answer is slow.")
        command = " ".join(dig(self.probe, "exec.command", ()))[:80]
        asked = command or f"port {self.port}{dig(self.probe, 'httpGet.path', '')}"
        answer = ends_of(message.partition(": ")[2], 160).rstrip(".")
        text = f"({asked}) fails{answer and ': '}{answer}"
        return self._fault("probe_fails", text, "Read the container's log for why it is unwell.")

    def _others_speak_otherwise(self, message: str) -> bool:
        """Where the error doesn't name the protocol, another probe that the port satisfies does."""
        container = container_of(self.pod, self.status["name"])
        other = container.get("livenessProbe" if self.role == "readiness" else "readinessProbe")
        if not other or port_of(self.pod, other) != self.port:
            return False
        differs = {"httpGet": "grpc", "grpc": "httpGet"}.get(self.way) in other
        return differs and "statuscode" not in message and "connection refused" not in message

    def _fault(self, kind: str, text: str, advice: str, log: Seen | None = None) -> Fault:
        place = f"containers[{self.status['name']}]"
        own = f"{place}.{self.role}Probe"
        stated = f"{self.name} is {_WAYS[self.way]}{f' on port {self.port}' * bool(self.port)}."
        return Fault(
            kind,
            self.root.ref,
            f"{self.name} {text}.",
            advice,
            (spec(self.root, stated), self.said, log),
            (own, place),
            details={"probe": self.role},
        )
