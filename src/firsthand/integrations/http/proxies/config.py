"""What a proxy's config says of one site."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from firsthand.parsers.connections import join, split

Read = Callable[[str], dict[str, str]]  # from a glob to each file's text


@dataclass
class Rule:
    """Where requests for some paths go."""

    pattern: re.Pattern[str]
    group: str = ""
    timeout: str = ""
    fixed_answer: str = ""


@dataclass
class Site:
    names: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)  # the first that fits is taken
    groups: dict[str, list[str]] = field(default_factory=dict)  # each with its servers' URLs
    access_logs: dict[str, str] = field(default_factory=dict)  # each with its format
    error_logs: list[str] = field(default_factory=list)
    stats: str | None = None  # HAProxy's socket
    stats_page: tuple[str, str] | None = None  # or its address and path
    servers: dict[str, str] = field(default_factory=dict)  # HAProxy's BACKEND/NAME, with its URL

    def rule_for(self, path: str) -> Rule | None:
        return next((rule for rule in self.rules if rule.pattern.search(path)), None)


def url_of(scheme: str, address: str) -> str:
    """As nginx logs an upstream, such as http://127.0.0.1:8000 or fastcgi://unix:/run/php.sock."""
    if address.startswith(("unix:", "/")):
        return f"{scheme}://unix:{address.removeprefix('unix:').partition(':')[0]}"
    host, port = split(address.partition("/")[0])
    host = "127.0.0.1" if host == "localhost" else host
    return f"{scheme}://{join(host, port or (443 if scheme == 'https' else 80))}"


def address_of(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return url_of(scheme, rest).partition("://")[2].removeprefix("unix:")
