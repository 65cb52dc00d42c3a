import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import trustme

from support.cli import wait_for
from support.programs import program
from support.stack.server import Server

_TIMED = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent" rt=$request_time ua="$upstream_addr" '
    'us="$upstream_status" urt="$upstream_response_time"'
)
_FASTCGI = """fastcgi_pass shop;
      fastcgi_read_timeout {timeout}ms;
      fastcgi_param SCRIPT_FILENAME {script};
      fastcgi_param SCRIPT_NAME /index.php;
      fastcgi_param REQUEST_METHOD $request_method;
      fastcgi_param REQUEST_URI $request_uri;"""
_PROXY = """proxy_pass http://shop;
      proxy_set_header Host $host;
      proxy_connect_timeout {timeout}ms;
      proxy_read_timeout {timeout}ms;"""
_CONFIG = """daemon off;
pid {folder}/nginx.pid;
error_log {log} warn;
{main}
events {{ worker_connections {connections}; }}
http {{
  log_format timed '{timed}';
  access_log {access_log} {format};
{temporary}
  {http}
  upstream shop {{
{upstreams}
  }}
  server {{
    listen {address}{ssl};
    {certificate}
    {server}
    location / {{
      {passing}
    }}
  }}
}}
"""


class Nginx(Server):
    """In front of `upstreams`: Gunicorn or PhpFpm servers, or addresses.

    Has `url`, `config`, `access_log`, and with `tls` a `ca_file`. `timings` adds times and the
    upstream to the combined log format. `timeout` is in seconds. `main`, `http` and `server` are
    further directives for those blocks.
    """

    def __init__(
        self,
        lab,
        *upstreams,
        timings=False,
        tls=False,
        timeout=1,
        connections=512,
        main="",
        http="",
        server="",
    ):
        super().__init__(lab, "nginx")
        self.url, self.ca_file = f"http{'s' * tls}://{self.address}", None
        self.config, self.access_log = self.folder / "nginx.conf", self.folder / "access.log"
        self._pem = self.folder / "site.pem"
        if tls:
            root, self.ca_file = trustme.CA(), self.folder / "ca.pem"
            root.cert_pem.write_to_path(self.ca_file)
            self._issuer = root.create_child_ca()
            self.certify()
        script = getattr(upstreams[0], "script", None)
        passing = _FASTCGI if script else _PROXY
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        text = _CONFIG.format(
            folder=self.folder,
            log=self.log,
            main=main,
            connections=connections,
            timed=_TIMED,
            access_log=self.access_log,
            format="timed" if timings else "combined",
            temporary="\n".join(f"  {k}_temp_path {self.folder}/{k};" for k in kinds),
            http=http,
            upstreams="\n".join(f"    server {getattr(u, 'address', u)};" for u in upstreams),
            address=self.address,
            ssl=" ssl" * tls,
            certificate=f"ssl_certificate {self._pem}; ssl_certificate_key {self._pem};" * tls,
            server=server,
            passing=passing.format(timeout=int(timeout * 1000), script=script),
        )
        self.config.write_text(text)
        self.start()

    def certify(self, name="127.0.0.1", chain=True, issuer=None, **dates):
        """Serves a new certificate. `dates` are trustme's `not_before` and `not_after`."""
        leaf = (issuer or self._issuer).issue_cert(name, **dates)
        parts = [leaf.private_key_pem, *leaf.cert_chain_pems[: None if chain else 1]]
        self._pem.write_bytes(b"".join(part.bytes() for part in parts))
        if self.process:
            self.reload()

    def edit(self, old, new, reload=True):
        """Replaces text in nginx.conf."""
        text = self.config.read_text()
        assert old in text, text
        self.config.write_text(text.replace(old, new))
        if reload:
            self.reload()

    def reload(self):
        """Returns when a new worker runs, and the old ones accept no more."""
        subprocess.run([*self._program(), "-tq"], check=True)
        before = set(self.children())
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: set(self.children()) - before and not any(map(_accepts, before)))

    def _program(self):
        return [program("nginx"), "-p", self.folder, "-e", self.log, "-c", self.config]

    def _command(self):
        return ["setpriv", "--pdeathsig=TERM", *self._program()]

    def _is_ready(self):
        return super()._is_ready() and self.children()


def _accepts(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0 ").endswith("worker process")
    return False
