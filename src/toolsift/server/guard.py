"""Who may talk to the HTTP server: the checks on Host, Origin and token."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import Scope

from toolsift.errors import StoreError
from toolsift.gateway import tokens
from toolsift.server.callers import TOKEN_KEY
from toolsift.store.store import Store
from toolsift.text import quoted

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def refuse_foreign(scope: Scope, allowed_hosts: Sequence[str]) -> Response | None:
    """A web page can make a browser call any address, and can point a name of its own at this machine."""
    headers = Headers(scope=scope)
    host, origin = headers.get("host", ""), headers.get("origin")
    name, port = _name_and_port(f"//{host}")
    if name not in _LOOPBACK_NAMES and not _is_listed(name, port, allowed_hosts):
        return _refusal(421, f'The host {quoted(host)} is not allowed. Add it to "allowedHosts" in the config.')
    if origin is None or origin in allowed_hosts:
        return None
    from_name, from_port = _name_and_port(origin) if origin.startswith(("http://", "https://")) else ("", None)
    # Another port on this machine is another program.
    if (from_name in _LOOPBACK_NAMES and from_port == port) or _is_listed(from_name, from_port, allowed_hosts):
        return None
    return _refusal(403, f'The origin {quoted(origin)} is not allowed. Add it to "allowedHosts" in the config.')


def refuse_unauthorised(scope: Scope, store: Store) -> Response | None:
    """Leaves the request's token in `scope`."""
    scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
    try:
        token = tokens.verify(store, secret.strip()) if scheme.lower() == "bearer" else None
        if token is None and not store.tokens.ever_used():
            return None
    except StoreError:
        return _refusal(503, "Tokens cannot be checked just now. Try again.")
    if token is None:
        message = "Send `Authorization: Bearer TOKEN`, with a token from `toolsift token create NAME`."
        return _refusal(401, message, {"WWW-Authenticate": 'Bearer realm="toolsift"'})
    scope[TOKEN_KEY] = token
    # With this, the SDK ties a session to the token that opened it.
    scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=token.digest, scopes=[]))
    return None


def _name_and_port(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return ("" if parts.username is not None else parts.hostname or ""), parts.port
    except ValueError:
        return "", None


def _is_listed(name: str, port: int | None, allowed_hosts: Sequence[str]) -> bool:
    return bool(name) and any(
        fnmatchcase(form, entry.lower()) for entry in allowed_hosts for form in (name, f"{name}:{port}")
    )


def _refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": message}}, status, headers)
