"""The sections of the config for `serve`, the fleet's limits, SSH and Prometheus."""

import hashlib
import re
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from firsthand.actions.request import Name
from firsthand.core.value import Setting

REQUESTER = "firsthand"  # who asks for an incident's fix
_LABEL = r"^[A-Za-z_][A-Za-z0-9_]*$"


def token_digest(token: str) -> str:
    """Tokens are long and random, so a plain hash keeps them safe in a config."""
    return f"sha256:{hashlib.sha256(token.encode(errors='replace')).hexdigest()}"


def read_url(url: str) -> str:
    if not re.fullmatch(r"(?i)https?://[^/\s?#]+\S*", url := url.strip()):
        raise ValueError("write a URL that starts with http:// or https://")
    return url


def _read_tenant(tenant: str) -> str:
    if not re.fullmatch(r"[\w!.*'()|-]+", tenant, re.ASCII):
        raise ValueError("write the tenant's id, such as team-a, or several with | between")
    return tenant


Tenant = Annotated[str, AfterValidator(_read_tenant)]
Url = Annotated[str, AfterValidator(read_url)]
Base = Annotated[Url, AfterValidator(lambda url: url.rstrip("/"))]


class ServeSettings(Setting):
    fix: bool = False
    url: Base | None = None
    temporal_ui: Base | None = None
    people: dict[Name, str] = {}
    repeat_minutes: float = Field(default=60, gt=0, le=10_080)
    evidence_days: float = Field(default=14, gt=0, le=3650)

    @field_validator("people")
    @classmethod
    def _are_digests(cls, people: dict[str, str]) -> dict[str, str]:
        for name, digest in people.items():
            if not re.fullmatch(r"sha256:[0-9a-f]{64}", digest):
                raise ValueError(f"{name} needs the line that `firsthand token NAME` prints")
            if name.casefold() == REQUESTER:
                raise ValueError(f"{name} is the name that asks for fixes; choose another")
        if len(set(people.values())) < len(people):
            raise ValueError("two people share a token; give each their own")
        return people


class Limits(Setting):
    collections: int = Field(default=24, ge=1, le=1000)
    collections_per_host: int = Field(default=6, ge=1, le=100)
    share_seconds: float = Field(default=30, ge=0, le=600)
    model_calls: int = Field(default=2, ge=1, le=1000)
    model_calls_per_minute: int = Field(default=20, ge=0, le=100_000)


class SshSettings(Setting):
    command: tuple[str, ...] = Field(default=("ssh",), min_length=1)
    python: str = Field(default="python3", min_length=1)
    firsthand: tuple[str, ...] = Field(default=("firsthand",), min_length=1)
    connect_seconds: int = Field(default=15, ge=1, le=60)


class PrometheusSettings(Setting):
    url: Base | None = None
    host_label: str = Field(default="instance", pattern=_LABEL)
    cluster_label: str = Field(default="cluster", pattern=_LABEL)
    tenant: Tenant | None = None
    timeout_seconds: float = Field(default=10, gt=0, le=60)
