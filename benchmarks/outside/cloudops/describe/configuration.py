"""ConfigMaps, Secrets and service accounts."""

import re

from outside.cloudops.describe.metadata import metadata
from outside.cloudops.describe.text import Field, Json, present


def config_map(described: Field) -> Json:
    head, data = _head_and_data(described)
    data = data.rpartition("\nBinaryData\n====")[0]
    _, *parts = re.split(r"^([\w.-]+):\n----\n", data, flags=re.M)
    values = [value.rstrip("\n") for value in parts[1::2]]
    return present(metadata=metadata(head), data=dict(zip(parts[::2], values, strict=True)))


def secret(described: Field) -> Json:
    """Its keys, with empty values."""
    head, data = _head_and_data(described)
    keys = re.findall(r"^([\w.-]+): ", data, flags=re.M)
    return present(metadata=metadata(head), type=head["Type"].value, data=dict.fromkeys(keys, ""))


def service_account(described: Field) -> Json:
    secrets = [{"name": line.split()[0]} for line in described["Image pull secrets"].lines()]
    return present(metadata=metadata(described), imagePullSecrets=secrets)


def _head_and_data(described: Field) -> tuple[Field, str]:
    head, _, data = "\n".join(described.body).partition("\nData\n====\n")
    return Field.of(head), data
