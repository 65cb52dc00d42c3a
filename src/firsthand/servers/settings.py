"""A database's table in the config."""

import re
from typing import Annotated, ClassVar, Self
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import Field, model_validator

from firsthand.core.value import Setting
from firsthand.parsers.connections import join

Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,59}$")]


class ServerSettings(Setting):
    schemes: ClassVar[tuple[str, ...]]
    default_port: ClassVar[int]

    host: str | None = None  # the machine, if the address is not its name in the fleet
    timeout_seconds: float = Field(default=2, ge=1, le=8)

    @property
    def urls(self) -> list[str]:
        """The one for reading comes first."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _are_urls(self) -> Self:
        for url in self.urls:
            try:
                is_usable = urlsplit(url).scheme in self.schemes and self.place(url)
            except ValueError:
                is_usable = False
            if not is_usable:
                raise ValueError(
                    f"write one server's URL like {self.schemes[0]}://monitor@db-1:"
                    f"{self.default_port}, with %-escapes for @, / and # in a password"
                )
        return self

    def place(self, url: str | None = None) -> tuple[str, int]:
        """Its host or its socket's path, and its port."""
        parts = urlsplit(url or self.urls[0])
        query = {name: values[-1] for name, values in parse_qs(parts.query).items()}
        path = parts.path if parts.scheme == "unix" else query.get("unix_socket")
        host = path or query.get("host") or unquote(parts.hostname or "localhost")
        if "," in host:
            raise ValueError(host)
        return host, int(query.get("port") or parts.port or self.default_port)

    @property
    def address(self) -> str:
        host, port = self.place()
        return host if host.startswith("/") else join(host, port)

    @property
    def machine(self) -> str:
        host = self.place()[0]
        return self.host or ("localhost" if host.startswith("/") else host)

    @property
    def user(self) -> str:
        return unquote(urlsplit(self.urls[0]).username or "")


class SqlSettings(ServerSettings):
    dsn: str = Field(repr=False)
    fix_dsn: str | None = Field(default=None, repr=False)

    @property
    def urls(self) -> list[str]:
        return [self.dsn, *filter(None, [self.fix_dsn])]


def password_variable(table: str, name: str, fix: bool = False) -> str:
    words = f"FIRSTHAND_PASSWORD_{table}_{name}{'_FIX' * fix}"
    return re.sub(r"\W", "_", words).upper()
