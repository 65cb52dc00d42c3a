"""Optional encryption of all that Firsthand gives to Temporal, with AES-256-GCM."""

import base64
import binascii
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    DataConverter,
    DefaultFailureConverter,
    DefaultFailureConverterWithEncodedAttributes,
    PayloadCodec,
)

from firsthand.config.environment import secret
from firsthand.core.errors import InputError

VARIABLE = "FIRSTHAND_ENCRYPTION_KEYS"

_ENCODING = b"binary/firsthand-aes-gcm-1"
_KEY_ID = "encryption-key-id"
_NONCE = 12


class Codec(PayloadCodec):
    """The first key encrypts, and any decrypts. What it can't decrypt it passes on unchanged, so
    that runs from before it was turned on still open, and a bad signal blocks no run."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self._keys = {hashlib.sha256(key).hexdigest()[:12].encode(): AESGCM(key) for key in keys}

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return list(map(self._seal, payloads))

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return list(map(self._open, payloads))

    def _seal(self, payload: Payload) -> Payload:
        (name, key), nonce = next(iter(self._keys.items())), os.urandom(_NONCE)
        data = nonce + key.encrypt(nonce, payload.SerializeToString(), None)
        return Payload(metadata={"encoding": _ENCODING, _KEY_ID: name}, data=data)

    def _open(self, payload: Payload) -> Payload:
        from cryptography.exceptions import InvalidTag

        key = self._keys.get(payload.metadata.get(_KEY_ID, b""))
        if not key or payload.metadata.get("encoding") != _ENCODING:
            return payload
        try:
            return Payload.FromString(
                key.decrypt(payload.data[:_NONCE], payload.data[_NONCE:], None)
            )
        except (InvalidTag, ValueError):
            return payload


def from_environment() -> Codec | None:
    if not (given := secret(VARIABLE)):
        return None
    try:
        keys = [base64.b64decode(text, validate=True) for text in re.findall(r"[^,\s]+", given)]
    except (binascii.Error, ValueError):
        keys = []
    if not keys or any(len(key) != 32 for key in keys):
        raise InputError(f"{VARIABLE} takes keys as `openssl rand -base64 32` makes them.")
    return Codec(keys)


def with_codec(converter: DataConverter, codec: Codec | None) -> DataConverter:
    if not codec or isinstance(converter.payload_codec, Codec):
        return converter
    if converter.payload_codec:
        raise InputError(f"This client has a payload codec of its own. Unset {VARIABLE}.")
    failures = converter.failure_converter_class
    if failures is DefaultFailureConverter:  # it leaves messages and stacks in the clear
        failures = DefaultFailureConverterWithEncodedAttributes
    return replace(converter, payload_codec=codec, failure_converter_class=failures)
