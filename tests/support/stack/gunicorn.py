import shutil
import signal
import sys
import textwrap
from pathlib import Path

from support.servers import get
from support.stack.server import Server


class Gunicorn(Server):
    """The shop (shop.py), with `url`. Its log has gunicorn's lines and the application's.

    With `threads=1` its workers are sync. `pool` is the size of each worker's pool; 0 connects for
    each request. `timeout` is the application's, for its pool, Redis and payments, and
    `worker_timeout` gunicorn's. `environment` may have DATABASE_URL, MYSQL_URL, REDIS_URL,
    PAYMENTS_URL, PAYMENTS_PATH, DATABASE_REPLICA_URL and MYSQL_REPLICA_URL.
    """

    _STOP = signal.SIGKILL

    def __init__(
        self,
        lab,
        name="shop",
        workers=1,
        threads=8,
        pool=4,
        timeout=0.5,
        worker_timeout=30,
        **environment,
    ):
        super().__init__(lab, name)
        self.url, self._name = f"http://{self.address}", name
        shutil.copy(Path(__file__).with_name("shop.py"), self.folder / f"{name}.py")
        self._environment = {"POOL_SIZE": pool, "TIMEOUT": timeout} | environment
        self._options = [f"--workers={workers}", f"--threads={threads}"]
        self._options += [f"--timeout={worker_timeout}", f"--bind={self.address}", "--preload"]
        self.start()

    def restart(self, **environment):
        """With these variables changed."""
        self.stop()
        self._environment |= environment
        self.start()

    def deploy(self, source):
        """Python that runs before each request from now on. It sees `path` and shop.py's names."""
        body = textwrap.indent(textwrap.dedent(source), "    ")
        (draft := self.folder / "draft").write_text(f"def before(path):\n{body}\n")
        draft.rename(self.folder / "middleware.py")

    def _command(self):
        # HOME is where gunicorn puts its control socket.
        variables = {"HOME": self.folder} | self._environment
        settings = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        gunicorn = [sys.executable, "-m", "gunicorn", *self._options, f"{self._name}:application"]
        return ["setpriv", "--pdeathsig=TERM", *settings, *gunicorn]

    def _is_ready(self):
        return get(f"{self.url}/health")
