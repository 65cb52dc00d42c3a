import signal

from support.programs import program
from support.servers import free_port, get
from support.stack.server import Server

_UNUSED = (
    "admin.http.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
)


class Jaeger(Server):
    """Keeps traces in memory. Has `url`, for queries, and `collector`, an address for spans."""

    _STOP = signal.SIGKILL

    def __init__(self, lab):
        super().__init__(lab, "jaeger")
        self.url, self.collector = f"http://{self.address}", f"127.0.0.1:{free_port()}"
        self.start()

    def _command(self):
        between = f"127.0.0.1:{free_port()}"
        return [
            *("env", "JAEGER_DISABLED=true", program("jaeger-all-in-one")),  # or it traces itself
            f"--query.http-server.host-port={self.address}",
            f"--query.grpc-server.host-port=127.0.0.1:{free_port()}",
            f"--collector.http-server.host-port={self.collector}",
            f"--collector.grpc-server.host-port={between}",
            f"--reporter.grpc.host-port={between}",
            "--collector.queue-size=50000",
            "--log-level=warn",
            *(f"--{flag}=127.0.0.1:0" for flag in _UNUSED),
        ]

    def _is_ready(self):
        return bool(get(f"{self.url}/api/services"))
