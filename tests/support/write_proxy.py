"""Stands between the fixes and a real API server, so that a test can meddle with a write."""

import json
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from firsthand.integrations.kubernetes import KubernetesSettings
from firsthand.integrations.kubernetes.api import Refused, connect


class WriteProxy(ExitStack):
    """`meddle` gets a function that sends the first write. It gives the reply, or None to lose it.

    Dry runs pass untouched, and `writes` has the status of each real one that reached the server.
    """

    def __init__(self, cluster, meddle):
        super().__init__()
        api = self.enter_context(connect(KubernetesSettings(kubeconfig=str(cluster.kubeconfig))))
        self.writes, waiting = [], [meddle]
        writes = self.writes

        class Handler(BaseHTTPRequestHandler):
            def relay(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                headers = {"Content-Type": self.headers["Content-Type"]}
                trial = "dryRun=All" in self.path or b'["All"]' in body

                def send():
                    try:
                        answer = (
                            200,
                            api.send(self.command, self.path, content=body, headers=headers),
                        )
                    except Refused as error:
                        answer = error.status, {"message": str(error)}
                    writes.extend([] if trial else answer[:1])
                    return answer

                if answer := waiting.pop()(send) if waiting and not trial else send():
                    with suppress(OSError):
                        self.send_response(answer[0])
                        self.end_headers()
                        self.wfile.write(json.dumps(answer[1]).encode())

            do_PATCH = do_POST = relay

            def log_message(self, *_):
                pass

        server = self.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.callback(server.shutdown)
        self.kubeconfig = kubeconfig_of(f"http://127.0.0.1:{server.server_port}")


def kubeconfig_of(server):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server}}],
        "users": [{"name": "test", "user": {"token": "unused"}}],
    }
    path = Path(f"{server.rpartition(':')[2]}.kubeconfig").absolute()
    path.write_text(json.dumps(config))
    return path
