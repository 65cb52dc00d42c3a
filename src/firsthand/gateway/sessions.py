"""Logins. Each is a marker in Temporal, so that a logout holds at every gateway.

The cookie has the person's token, sealed with a key that only the marker has. So a cookie is no
token, and whoever can write to Temporal but has no token can't make a login.
"""

import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography.fernet import Fernet, InvalidToken
from temporalio.client import Client

from firsthand.temporal.store import markers

LIFE = timedelta(days=30)

_COOKIE = re.compile(r"[0-9a-f]{32}\.[0-9a-f]+")


def _name(id: str) -> str:
    return f"firsthand-login-{id}"


async def begin(client: Client, person: str, token: str) -> str:
    """Gives the cookie."""
    id, key = secrets.token_hex(16), Fernet.generate_key()
    marker = markers.Marker(by=person, note=key.decode(), at=datetime.now(UTC))
    await markers.place(client, _name(id), marker, "Keeps a person logged in", LIFE)
    return f"{id}.{Fernet(key).encrypt(token.encode()).hex()}"


def is_cookie(cookie: str) -> bool:
    return bool(_COOKIE.fullmatch(cookie))


async def token_of(client: Client, cookie: str) -> str:
    """Empty if the login has ended."""
    id, _, sealed = cookie.partition(".")
    if marker := await markers.read(client, _name(id)):
        with suppress(InvalidToken, ValueError):
            return Fernet(marker.note).decrypt(bytes.fromhex(sealed)).decode()
    return ""


async def end(client: Client, cookie: str) -> None:
    if is_cookie(cookie) and await token_of(client, cookie):
        await markers.remove(client, _name(cookie.partition(".")[0]))
