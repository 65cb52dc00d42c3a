"""A slow network between two services: a proxy on loopback that holds back what passes it."""

import socket
import socketserver
import threading
import time
from contextlib import suppress


class DelayProxy(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 256

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address, self.port = f"127.0.0.1:{self.server_address[1]}", port
        self.delay = 0.0  # seconds, each way
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    server: DelayProxy

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as onward:
            threading.Thread(target=self._copy, args=(self.request, onward), daemon=True).start()
            self._copy(onward, self.request)

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                time.sleep(self.server.delay)
                sink.sendall(data)
