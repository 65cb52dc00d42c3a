"""Ed25519 signatures, with keys as ssh-keygen writes them."""

import base64
from typing import TYPE_CHECKING

from firsthand.core.errors import InputError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

_MAKE = "Make one with `ssh-keygen -t ed25519`"


def public_key(line: str) -> "Ed25519PublicKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        key = serialization.load_ssh_public_key(line.strip().encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f'A key is the line "ssh-ed25519 AAAA..." from a .pub file. {_MAKE}.')
    return key


def is_signed(line: str, text: bytes, signature: str) -> bool:
    from cryptography.exceptions import InvalidSignature

    try:
        public_key(line).verify(base64.b64decode(signature), text)
    except (InvalidSignature, ValueError):
        return False
    return True


def sign(private_key: bytes, text: bytes) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    try:
        key = serialization.load_ssh_private_key(private_key, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"That is no Ed25519 private key without a passphrase. {_MAKE}.")
    return base64.b64encode(key.sign(text)).decode()
