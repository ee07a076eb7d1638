"""Bearer tokens for HTTP clients. They are long and random, so a plain hash is enough to store them by."""

import hashlib
import secrets

from toolsift.errors import RequestError
from toolsift.store.store import Store
from toolsift.store.tokens import Token
from toolsift.text import quoted


def create(store: Store, name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= 100):
        raise RequestError(f"{quoted(name)} cannot name a token. Use 1 to 100 printable characters.")
    secret = f"ts_{secrets.token_urlsafe(32)}"
    if not store.tokens.add(name, _digest(secret)):
        raise RequestError(f"There is already a token {quoted(name)}. Revoke it first, or choose another name.")
    return secret


def verify(store: Store, secret: str) -> Token | None:
    token = store.tokens.find(_digest(secret))
    return token if token and token.revoked_at is None else None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
