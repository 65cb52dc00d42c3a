"""A real three-tier stack on loopback: a proxy, a shop and its databases.

Each class starts its server in a `Lab`, returns when it answers, and stops with the lab.

    with Lab() as lab:
        stack = Stack(lab, postgres=True)
        load = stack.load()
        holder = stack.postgres.session("BEGIN", "LOCK orders")
        wait_for(lambda: load.failed())
"""

from support.stack.gunicorn import Gunicorn
from support.stack.haproxy import HaProxy
from support.stack.load import Load
from support.stack.mariadb import MariaDb
from support.stack.nginx import Nginx
from support.stack.oracle_mysql import OracleMysql
from support.stack.php_fpm import PhpFpm
from support.stack.postgres import Postgres
from support.stack.redis_server import Redis
from support.stack.stack import Stack

__all__ = [
    "Gunicorn",
    "HaProxy",
    "Load",
    "MariaDb",
    "Nginx",
    "OracleMysql",
    "PhpFpm",
    "Postgres",
    "Redis",
    "Stack",
]
