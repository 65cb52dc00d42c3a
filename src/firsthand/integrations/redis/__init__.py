"""Redis and Valkey."""

from pydantic import Field

from firsthand.diagnosis.integration import Integration
from firsthand.servers.settings import Name, ServerSettings

# For each kind, the metrics and words that mean it. The first that fits is taken.
TOPICS = {
    "replication": r"slave|replica|master|instance_info|cluster",
    "down": r"redis_up|down|unreachable|unavailable",
    "memory": r"memory|evict|oom",
    "persistence": r"rdb|aof|backup|save|persist",
    "slow": r"slow|latency|duration|blocked",
    "connections": r"client|connection",
    "errors": r"error",
}


class RedisSettings(ServerSettings):
    schemes = ("redis", "rediss", "unix")
    default_port = 6379

    url: str = Field(repr=False)
    timeout_seconds: float = Field(default=3, ge=0.2, le=8)

    @property
    def urls(self) -> list[str]:
        return [self.url]


redis = Integration(
    "redis",
    kinds={f"redis_{topic}": "redis" for topic in (*TOPICS, "clients", "other")},
    settings=dict[Name, RedisSettings],
    package=__name__,
)
redis.reads(lambda _: None)  # of an alert, once it is routed
