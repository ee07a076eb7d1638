"""Who may talk to the HTTP server: the check on a client's token."""

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import Scope

from toolsift.errors import StoreError
from toolsift.gateway import tokens
from toolsift.server.callers import TOKEN_KEY
from toolsift.store.store import Store


def refuse_unauthorised(scope: Scope, store: Store) -> Response | None:
    """Leaves the request's token in `scope`."""
    scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
    try:
        token = tokens.verify(store, secret.strip()) if scheme.lower() == "bearer" else None
        if token is None and not store.tokens.ever_used():
            return None
    except StoreError:
        return refusal(503, "Tokens cannot be checked just now. Try again.")
    if token is None:
        message = "Send `Authorization: Bearer TOKEN`, with a token from `toolsift token create NAME`."
        return refusal(401, message, {"WWW-Authenticate": 'Bearer realm="toolsift"'})
    scope[TOKEN_KEY] = token
    # With this, the SDK ties a session to the token that opened it.
    scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=token.digest, scopes=[]))
    return None


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": message}}, status, headers)
