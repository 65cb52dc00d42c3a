"""The machine that an address or an alert's labels name."""

import re
from urllib.parse import urlsplit

# `instance` comes last because it often names an exporter or a prober, or is HertzBeat's own id.
HOST_LABELS = ("host", "hostname", "host_name", "nodename", "node", "instancehost", "instance")


def host_of(address: str | None) -> str | None:
    """The machine in "web-1:9100", "[::1]:9100" or a URL."""
    address = (address or "").strip()
    if address.count(":") > 1 and not re.search(r"://|\[", address):
        return address  # IPv6 with no port
    if not re.search(r"[:\[]", address):
        return address or None
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or address
    except ValueError:
        return address


def host_in(labels: dict[str, str]) -> str | None:
    return host_of(host_label(labels))


def host_label(labels: dict[str, str], names: tuple[str, ...] = HOST_LABELS) -> str | None:
    folded = {name.lower(): value for name, value in labels.items()}
    found = (each.get(name, "") for each in (labels, folded) for name in names)
    return next(filter(str.strip, found), None)


def host_in_values(values: object) -> str | None:
    """A Grafana rule that drops its labels still names the series that it read."""
    instances = set(re.findall(r"[{ ]instance=([^,} ]+)", str(values)))
    return instances.pop() if len(instances) == 1 else None
