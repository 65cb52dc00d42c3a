"""Web services: their URL, their proxy, and the application behind it."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from firsthand.core.value import Setting
from firsthand.diagnosis.integration import Integration
from firsthand.servers.settings import Name

if TYPE_CHECKING:
    from firsthand.config.settings import Settings

SERVICE, ENDPOINT = "service", "endpoint"
FAILING, EXPIRING, ENDPOINT_FAILING = "http_failing", "certificate_expiring", "endpoint_failing"


class ServiceSettings(Setting):
    url: str
    depends_on: tuple[str, ...] = ()
    host: str | None = None  # the machine of its proxy, if the URL doesn't name it
    ca_file: str | None = None
    slow_seconds: float = Field(default=1, ge=0.01, le=8)

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        place_of(url := url.strip())
        return url


def place_of(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and not parts.username:
            return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        pass
    raise ValueError("write it like https://shop.example.com/health, with no user or password")


def services(settings: "Settings") -> dict[str, ServiceSettings]:
    return settings.table("services", dict[Name, ServiceSettings])


http = Integration(
    "http",
    kinds={FAILING: SERVICE, EXPIRING: SERVICE, ENDPOINT_FAILING: ENDPOINT},
    settings=dict[Name, ServiceSettings],
    table="services",
    overview=(FAILING, ENDPOINT_FAILING),
    package=__name__,
)
