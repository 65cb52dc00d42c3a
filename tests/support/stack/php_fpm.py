import shutil
import signal
from pathlib import Path

from support.stack.server import Server, give_away, unprivileged

_CONFIG = """[global]
error_log = {log}
daemonize = no
[www]
listen = {address}
pm = dynamic
pm.max_children = {workers}
pm.start_servers = {workers}
pm.min_spare_servers = 1
pm.max_spare_servers = {workers}
pm.status_path = /status
php_admin_flag[log_errors] = on
php_admin_flag[display_errors] = off
{more}
"""


class PhpFpm(Server):
    """The shop in PHP (index.php), for `Nginx`. `pool` is further lines of the pool's config.

    `environment` may have MYSQL_URL and PAYMENTS_URL.
    """

    _STOP = signal.SIGKILL

    def __init__(self, lab, workers=4, pool="", **environment):
        super().__init__(lab, "php-fpm")
        give_away(self.log)
        self.script = shutil.copy(Path(__file__).with_name("index.php"), self.folder)
        self.config = self.folder / "php-fpm.conf"
        more = "\n".join([pool, *(f'env[{k}] = "{v}"' for k, v in environment.items())])
        text = _CONFIG.format(log=self.log, address=self.address, workers=workers, more=more)
        self.config.write_text(text)
        self.start()

    def deploy(self, source):
        """PHP that runs before each request from now on, and can read `$path`."""
        (draft := self.folder / "draft").write_text(f"<?php\n{source}\n")
        draft.rename(self.folder / "middleware.php")

    def _command(self):
        extensions = ["-d", "extension=mysqlnd", "-d", "extension=mysqli"]
        return unprivileged("php-fpm", "-n", *extensions, "--fpm-config", self.config)
