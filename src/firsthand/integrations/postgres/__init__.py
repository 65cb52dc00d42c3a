"""PostgreSQL, read as a member of pg_monitor."""

from firsthand.diagnosis.integration import Integration
from firsthand.servers.settings import Name, SqlSettings

# For each kind, the metrics and words that mean it. The first that fits is taken.
TOPICS = {
    "down": r"pg_up|down|unreachable|unavailable",
    "errors": r"dead_?lock|rollback|error|read_?only",
    "locks": r"lock(?<!block)|blocked|blocking",
    "transactions": r"tx_duration|long_running|idle_in|long_transaction",
    "connections": r"connection|numbackends|activity_count",
    "wal": r"slot|archiv|wal_size",
    "replication": r"replica(?!tion_is_replica)|standby|lag",
    "vacuum": r"vacuum|dead_tup|wraparound|xid_age|frozen|bloat",
    "temporary": r"temp",
    "slow": r"slow|latency|statements|quer(?:y|ies)",
}


class PostgresSettings(SqlSettings):
    schemes = ("postgresql", "postgres")
    default_port = 5432

    @property
    def address(self) -> str:
        host, port = self.place()
        return f"{host}/.s.PGSQL.{port}" if host.startswith("/") else super().address


postgres = Integration(
    "postgres",
    kinds={f"postgres_{topic}": "postgres" for topic in (*TOPICS, "clients", "other")},
    settings=dict[Name, PostgresSettings],
    package=__name__,
)
postgres.reads(lambda _: None)  # of an alert, once it is routed
