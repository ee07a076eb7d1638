"""Who gets into the dashboard. Its pages are not even imported until someone has.

The secret in the printed address is traded for a cookie. A change also needs a form token, which only our own pages
hold. All three are made at start and never stored.
"""

import secrets
import socket
from functools import cached_property

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolsift.gateway.client import Client
from toolsift.web.hosts import why_foreign

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LOCKED = "The dashboard needs its secret. Open the address that toolsift printed when it last started."


class Dashboard:
    """The dashboard as an ASGI app, behind its checks. It shows what `client` would see."""

    def __init__(self, client: Client, listener: socket.socket) -> None:
        self._client = client
        self._secret, self._session, self._form_token = (secrets.token_urlsafe(24) for _ in range(3))
        self._single_use = secrets.token_urlsafe(24)
        bound_to, port = listener.getsockname()[:2]
        self._bound_to = bound_to
        self._cookie = f"toolsift-{port}"  # A browser shares its cookies among all the ports of a host.
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound_to, bound_to)
        self._base = f"http://{f'[{host}]' if ':' in host else host}:{port}/ui"

    @property
    def address(self) -> str:
        return f"{self._base}?secret={self._secret}"

    @property
    def single_use_address(self) -> str:
        """For a browser's command line, which other users of the machine can read."""
        return f"{self._base}?secret={self._single_use}"

    def why_foreign(self, scope: Scope) -> tuple[int, str] | None:
        headers, allowed = Headers(scope=scope), self._client.workspace.config.settings.allowed_hosts
        return why_foreign(headers.get("host", ""), headers.get("origin"), allowed, self._bound_to)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._client.workspace.reload()
        await self._choose(Request(scope))(scope, receive, send_guarded)

    def _choose(self, request: Request) -> ASGIApp:
        if foreign := self.why_foreign(request.scope):
            return PlainTextResponse(foreign[1], foreign[0])
        offered = request.query_params.get("secret", "") if request.method == "GET" else ""
        if _same(offered, self._single_use):
            self._single_use = secrets.token_urlsafe(24)
            return self._log_in(request)
        if _same(offered, self._secret):
            return self._log_in(request)
        if request.url.path == "/":  # The cookie is not sent this far up.
            return RedirectResponse("/ui")
        if not _same(request.cookies.get(self._cookie, ""), self._session):
            return PlainTextResponse(_LOCKED, 401)
        if request.method not in ("GET", "HEAD") and not _is_from_our_page(request.headers):
            return PlainTextResponse("Changes are taken only from the dashboard's own pages.", 403)
        return self._pages

    def _log_in(self, request: Request) -> Response:
        response = RedirectResponse("/ui", 303)  # The redirect takes the secret out of the address bar.
        secure = request.url.scheme == "https"
        response.set_cookie(self._cookie, self._session, path="/ui", secure=secure, httponly=True, samesite="lax")
        return response

    @cached_property
    def _pages(self) -> ASGIApp:
        from toolsift.web.app import pages

        return pages(self._client, self._form_token)


def _same(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())


def _is_from_our_page(headers: Headers) -> bool:
    """`allowedHosts` may admit other origins, as MCP clients. They may change nothing here."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    return headers.get("origin", f"//{headers['host']}").partition("//")[2] == headers["host"]
