"""MySQL and MariaDB."""

from firsthand.diagnosis.integration import Integration
from firsthand.servers.settings import Name, SqlSettings

# For each kind, the metrics and words that mean it. The first that fits is taken.
TOPICS = {
    "replication": r"slave|replica|behind|wsrep|galera",
    "down": r"mysql_up|down|unreachable|unavailable",
    "errors": r"dead_?lock|read_?only|prepared_st",
    "locks": r"lock(?<!block)",
    "connections": r"connect",
    "slow": r"slow|latency|threads_running",
    "transactions": r"transaction|trx|history_l",
}


class MysqlSettings(SqlSettings):
    schemes = ("mysql", "mariadb")
    default_port = 3306


mysql = Integration(
    "mysql",
    kinds={f"mysql_{topic}": "mysql" for topic in (*TOPICS, "clients", "other")},
    settings=dict[Name, MysqlSettings],
    package=__name__,
)
mysql.reads(lambda _: None)  # of an alert, once it is routed
