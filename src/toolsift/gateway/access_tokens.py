"""Bearer tokens for HTTP clients. They are long and random, so a plain hash is enough to store them by."""

import hashlib
import secrets
import time

from toolsift.errors import RequestError
from toolsift.store.access_tokens import Token
from toolsift.store.store import Store
from toolsift.text import quoted


def create(store: Store, name: str, profile: str | None, days: float | None) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= 100):
        raise RequestError(f"{quoted(name)} cannot name a token. Use 1 to 100 printable characters.")
    secret, now = f"ts_{secrets.token_urlsafe(32)}", time.time()
    if not store.tokens.add(Token(hash_secret(secret), name, now, None, profile, days and now + days * 86_400)):
        raise RequestError(f"There is already a token {quoted(name)}. Revoke it first, or choose another name.")
    return secret


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
