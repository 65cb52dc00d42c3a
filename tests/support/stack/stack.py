import json

from support.stack.gunicorn import Gunicorn
from support.stack.haproxy import HaProxy
from support.stack.load import Load
from support.stack.mariadb import MariaDb
from support.stack.nginx import Nginx
from support.stack.php_fpm import PhpFpm
from support.stack.postgres import Postgres
from support.stack.redis_server import Redis


def _start(kind, lab, wanted, **fixed):
    return kind(lab, **fixed | ({} if wanted is True else wanted)) if wanted else None


class Stack:
    """A proxy, the shop, and the servers that are asked for.

    `postgres`, `mysql`, `redis` and `payments` (a second Gunicorn) are each True, or a dict of
    options for its class, and become attributes. `app` and `proxy` are options too: for Gunicorn
    and Nginx, or with `php` PhpFpm and with `haproxy` HaProxy. `apps` are the `copies` of the shop,
    and `app` is the first. `url` is the front's.
    """

    def __init__(
        self,
        lab,
        postgres=False,
        mysql=False,
        redis=False,
        payments=False,
        app=None,
        proxy=None,
        php=False,
        haproxy=False,
        copies=1,
    ):
        self.lab = lab
        self.postgres = _start(Postgres, lab, postgres)
        self.mysql = _start(MariaDb, lab, mysql)
        self.redis = _start(Redis, lab, redis)
        self.payments = _start(Gunicorn, lab, payments, name="payments")
        self.paths, environment = ["/about"], {}
        for server, variable, attribute, paths in (
            (self.postgres, "DATABASE_URL", "app_dsn", ["/products", "/orders", "/checkout"]),
            (self.mysql, "MYSQL_URL", "app_dsn", ["/invoices", "/invoices/new"]),
            (self.redis, "REDIS_URL", "url", ["/cart", "/cart/add"]),
            (self.payments, "PAYMENTS_URL", "url", ["/pay"]),
        ):
            if server:
                environment[variable] = getattr(server, attribute)
                self.paths += paths
        kind = PhpFpm if php else Gunicorn
        self.apps = [kind(lab, **environment | (app or {})) for _ in range(copies)]
        self.app = self.apps[0]
        self.proxy = (HaProxy if haproxy else Nginx)(lab, *self.apps, **proxy or {})
        self.url = self.proxy.url

    def load(self, paths=None, rate=20):
        """Starts steady traffic, by default to every route that has its server."""
        return Load(self.lab, self.url, paths or self.paths, rate, self.proxy.ca_file)

    def toml(self, logs=False, depends_on=()):
        """The text of firsthand.toml. `logs` lists every server's log in it."""
        service = {"url": f"{self.url}/health"}
        if self.proxy.ca_file:
            service["ca_file"] = str(self.proxy.ca_file)
        if depends_on:
            service["depends_on"] = list(depends_on)
        tables = {"services.shop": service}
        for name, server in (("postgres.main", self.postgres), ("mysql.legacy", self.mysql)):
            if server:
                tables[name] = {"dsn": server.dsn, "fix_dsn": server.fix_dsn}
        if self.redis:
            tables["redis.cache"] = {"url": self.redis.url}
        lines = [f'logs = ["{self.lab.folder}/*/*.log"]'] if logs else []
        for name, table in tables.items():
            lines += [f"[{name}]", *(f"{k} = {json.dumps(v)}" for k, v in table.items())]
        return "\n".join(lines) + "\n"
