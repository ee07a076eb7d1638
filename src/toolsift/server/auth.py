"""Who may use the HTTP server, and under which profile."""

import ipaddress
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import Scope

from toolsift.config.load import Config
from toolsift.gateway.access_tokens import hash_secret
from toolsift.gateway.sync import StoreSync
from toolsift.store.access_tokens import Token
from toolsift.text import quoted


class HttpError(Exception):
    """An HTTP request is turned away with this status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def response(self) -> Response:
        headers = {401: {"WWW-Authenticate": 'Bearer realm="toolsift"'}, 503: {"Retry-After": "1"}}.get(self.status)
        body = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": str(self)}}
        return JSONResponse(body, self.status, headers)


async def token_of(scope: Scope, sync: StoreSync) -> Token | None:
    """None for a program on this machine, while there has never been a token."""
    scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
    digest = hash_secret(secret.strip()) if scheme.lower() == "bearer" else ""
    if digest not in sync.tokens:
        await sync.check_if_remote()
    token = sync.tokens.get(digest)
    if token and not token.in_force:
        raise HttpError(401, f"This token has {'been revoked' if token.revoked_at else 'expired'}. Ask for a new one.")
    if sync.is_too_old or (sync.problem and not token):
        raise HttpError(503, "Tokens cannot be checked just now, because the store is away. Try again.")
    if not token and (sync.tokens or not _is_local(scope)):
        raise HttpError(401, "Send `Authorization: Bearer TOKEN`, with a token from `toolsift token create NAME`.")
    return token


def profile_for(token: Token | None, asked: str | None, served: str | None, config: Config) -> str | None:
    """`asked` is from the path, and `served` from the command line."""
    profiles = config.settings.profiles
    if token and token.profile is not None:
        if {asked, served} - {None, token.profile}:
            raise HttpError(403, f"This token is only for the profile {quoted(token.profile)}.")
        if token.profile not in profiles:
            raise HttpError(403, f"This token's profile, {quoted(token.profile)}, is no longer in the config.")
        return token.profile
    profile = served if asked is None else asked
    if profile is not None and (profile not in profiles or served not in (None, profile)):
        raise HttpError(404, 'No such profile is served here. See "profiles" in the config.')
    return profile


def _is_local(scope: Scope) -> bool:
    """Behind a proxy on this machine, the client is the one that X-Forwarded-For names."""
    with suppress(ValueError):
        return ipaddress.ip_address((scope.get("client") or [""])[0]).is_loopback
    return False
