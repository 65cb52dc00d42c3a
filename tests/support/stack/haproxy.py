import socket

from support.programs import program
from support.stack.server import Server

_CONFIG = """global
  log stdout format rfc3164 local0
  stats socket {stats} mode 600 level admin
  maxconn 500
  nbthread 1
defaults
  mode http
  log global
  option httplog
  option dontlognull
  timeout client 30s
  timeout connect {timeout}ms
  timeout queue {timeout}ms
  timeout server {timeout}ms
frontend web
  bind {address}
  {frontend}
  default_backend shop
backend shop
  balance roundrobin
  option httpchk GET /health
  {backend}
{servers}
"""


class HaProxy(Server):
    """In front of `upstreams`, which are `app1`, `app2`... of the backend `shop`.

    Has `url`, `config` and `stats_socket`. Its httplog is `access_log`, the same file as `log`.
    `each` ends every server line. `frontend` and `backend` are further lines for those sections.
    """

    ca_file = None

    def __init__(
        self, lab, *upstreams, timeout=1, each="check inter 500ms fall 2", frontend="", backend=""
    ):
        super().__init__(lab, "haproxy")
        self.url, self.config = f"http://{self.address}", self.folder / "haproxy.cfg"
        self.log = self.access_log = self.log.rename(self.folder / "haproxy.log")
        self.stats_socket = self.folder / "admin.sock"
        servers = [
            f"  server app{number} {getattr(upstream, 'address', upstream)} {each}"
            for number, upstream in enumerate(upstreams, 1)
        ]
        text = _CONFIG.format(
            stats=self.stats_socket,
            timeout=int(timeout * 1000),
            address=self.address,
            frontend=frontend,
            backend=backend,
            servers="\n".join(servers),
        )
        self.config.write_text(text)
        self.start()

    def command(self, line):
        """Sends it to the stats socket, and returns the answer."""
        with socket.socket(socket.AF_UNIX) as stats:
            stats.connect(str(self.stats_socket))
            stats.sendall(f"{line}\n".encode())
            with stats.makefile() as answer:
                return answer.read()

    def _command(self):
        return ["setpriv", "--pdeathsig=TERM", program("haproxy"), "-db", "-f", self.config]
