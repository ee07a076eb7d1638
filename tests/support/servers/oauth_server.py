"""An MCP server behind OAuth: `oauth_server.py PORT ISSUER`. Like any built on the SDK, it ties a session to a client.

/mcp, /sse     need a token
/open/mcp      needs nothing
/lazy/mcp      needs a token for calls only
/gitea/mcp     needs a token that ISSUER, a Gitea, takes
/keyed/mcp     needs "Authorization: Bearer key", and publishes no metadata
"""

import sys

import anyio
import httpx2
import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

PORT, ISSUER = int(sys.argv[1]), sys.argv[2]
ORIGIN = f"http://127.0.0.1:{PORT}"

server = MCPServer("vault", log_level="ERROR")


@server.tool(structured_output=False)
async def echo(text: str) -> str:
    if text == "slowly":
        await anyio.sleep(1)
    return text


@server.tool(structured_output=False)
def erase() -> str:
    return "erased"


streamable, sse = server.streamable_http_app(), server.sse_app()
issuer = httpx2.AsyncClient(trust_env=False)


async def refusal(request, body):
    """The response that keeps a request out, if any."""
    path, token = request.url.path, request.headers.get("Authorization", "").removeprefix("Bearer ")
    if path.startswith("/about/"):
        resource = ORIGIN + path.removeprefix("/about")
        return JSONResponse({"resource": resource, "authorization_servers": [ISSUER], "scopes_supported": ["read"]})
    if path == "/open/mcp" or (path == "/lazy/mcp" and b"tools/call" not in body):
        return None
    if path == "/keyed/mcp":
        return None if token == "key" else Response(status_code=401)
    if (request.method, path) == ("POST", "/sse"):
        return Response(status_code=405)
    if (resource := "/sse" if path == "/messages/" else path) not in ("/mcp", "/sse", "/lazy/mcp", "/gitea/mcp"):
        return Response(status_code=404)

    challenge = f'Bearer resource_metadata="{ORIGIN}/about{resource}"'
    if path == "/gitea/mcp":
        user = await issuer.get(f"{ISSUER}/login/oauth/userinfo", headers={"Authorization": f"Bearer {token or 0}"})
        return None if user.is_success else Response(status_code=401, headers={"WWW-Authenticate": challenge})
    grant = (await issuer.post(f"{ISSUER}/v2/inspect", data={"token": token})).json()
    if grant.get("resource") != ORIGIN + resource:
        return Response(status_code=401, headers={"WWW-Authenticate": challenge})
    if b'"erase"' in body and "write" not in grant["scope"].split():
        challenge += ', error="insufficient_scope", scope="write $(odd)"'
        return Response(status_code=403, headers={"WWW-Authenticate": challenge})
    request.scope["user"] = AuthenticatedUser(AccessToken(token=token, client_id=grant["client_id"], scopes=[]))
    return None


async def app(scope, receive, send):
    if scope["type"] != "http":
        return await streamable(scope, receive, send)
    request = Request(scope, receive)
    unread = [{"type": "http.request", "body": await request.body()}]

    async def receive_again():
        return unread.pop() if unread else await receive()

    if response := await refusal(request, unread[0]["body"]):
        return await response(scope, receive, send)
    if scope["path"].endswith("/mcp"):
        return await streamable(scope | {"path": "/mcp"}, receive_again, send)
    return await sse(scope, receive_again, send)


uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="error", timeout_graceful_shutdown=1)
