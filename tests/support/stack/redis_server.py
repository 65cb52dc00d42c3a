import signal

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from support.cli import wait_for
from support.stack.server import Server, give_away, unprivileged


class Redis(Server):
    """Has `url`. `settings` go into redis.conf, with `_` for `-`. `disk` holds its data."""

    _STOP = signal.SIGKILL

    def __init__(self, lab, disk=None, **settings):
        super().__init__(lab, "redis")
        self.url, self.data = f"redis://{self.address}", (disk or self.folder) / "data"
        self.data.mkdir()
        own = {"bind": "127.0.0.1", "port": self.port, "dir": give_away(self.data)}
        lines = own | {"repl_diskless_sync_delay": 0} | settings
        text = "".join(f"{name.replace('_', '-')} {value}\n" for name, value in lines.items())
        (self.folder / "redis.conf").write_text(text)
        self.start()

    def client(self, name=None):
        """A redis-py client with one connection, which stays open."""
        client = self._connect(name)
        self.lab.callback(client.close)
        return client

    def command(self, *words):
        with self._connect() as client:
            return client.execute_command(*words)

    def replica(self, **settings):
        """A replica that has caught up."""
        replica = Redis(self.lab, replicaof=f"127.0.0.1 {self.port}", **settings)
        wait_for(lambda: replica.command("INFO")["master_link_status"] == "up")
        return replica

    def _connect(self, name=None):
        return redis.Redis(
            "127.0.0.1",
            self.port,
            client_name=name,
            single_connection_client=True,
            decode_responses=True,
            socket_timeout=60,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )

    def _command(self):
        return unprivileged("redis-server", self.folder / "redis.conf")
