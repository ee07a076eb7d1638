"""An MCP server for each token and profile, so that no session, question or subscription can pass between them."""

import math
import time

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from toolsift import limits
from toolsift.gateway.gateway import Gateway
from toolsift.server.app import App
from toolsift.server.guard import RefusedError
from toolsift.server.traffic import Traffic
from toolsift.store.access_tokens import Token

_LAST_REPLIES_SECONDS = 0.2
_NO_SESSION = (
    "Session not found. It has ended, or is on another replica: start a new one. A load balancer has to send all the "
    "requests of a session to one replica."
)


class Tenant:
    def __init__(self, app: App) -> None:
        self._sessions = StreamableHTTPSessionManager(
            app, max_request_body_size=limits.MESSAGE_BYTES, max_sessions=limits.SESSIONS_PER_TOKEN
        )
        self.rounds = app.rounds
        self._life = anyio.CancelScope()
        self._requests: set[anyio.CancelScope] = set()

    async def run(self, *, task_status: TaskStatus[None]) -> None:
        with self._life:
            async with self._sessions.run():
                task_status.started()
                await anyio.sleep_forever()

    async def close(self) -> None:
        await anyio.sleep(_LAST_REPLIES_SECONDS)
        for scope in (*self._requests, self._life):
            scope.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = finished = False

        async def watched(message: Message) -> None:
            nonlocal started, finished
            if message.get("status") == 404 and "mcp-session-id" in Headers(scope=scope):
                await RefusedError(404, _NO_SESSION).response(scope, receive, send)
                started = finished = True
            elif not finished:
                await send(message)
                started, finished = True, message["type"] == "http.response.body" and not message.get("more_body")

        with anyio.CancelScope() as request:
            self._requests.add(request)
            try:
                await self._sessions.handle_request(scope, receive, watched)
            finally:
                self._requests.discard(request)
        if request.cancelled_caught and not started:
            await RefusedError(503, "The gateway ended this request early.").response(scope, receive, send)
        elif request.cancelled_caught and not finished:
            await send({"type": "http.response.body"})


class Tenants:
    def __init__(self, gateway: Gateway, traffic: Traffic, tasks: TaskGroup) -> None:
        self._gateway = gateway
        self._traffic = traffic
        self._tasks = tasks
        self._open: dict[tuple[str, str | None], Tenant] = {}
        self._opening = anyio.Lock(fast_acquire=True)

    @property
    def parked(self) -> int:
        """The calls that wait for a client's next request."""
        return sum(tenant.rounds.parked for tenant in self._open.values())

    async def of(self, token: Token | None, profile: str | None) -> Tenant:
        if (key := (token.digest if token else "", profile)) not in self._open:
            async with self._opening:
                if key not in self._open:
                    await self._tasks.start((tenant := Tenant(App(self._gateway, profile, token, self._traffic))).run)
                    self._open[key] = tenant
                    self._gateway.hub.stir()  # its token may have ended meanwhile
        return self._open[key]

    async def keep_evicting(self) -> None:
        """What a token has under way ends with the token, or with its profile."""
        while True:
            ends = [token.expires_at for token in self._gateway.store_watch.tokens.values() if token.in_force]
            # In short steps, because the event loop's clock stops while a machine sleeps.
            waits = (min(end - time.time(), 60) for end in ends if end)
            with anyio.move_on_after(min(waits, default=math.inf)):
                await self._gateway.hub.stirred.wait()
            tokens, profiles = self._gateway.store_watch.tokens, [None, *self._gateway.config.settings.profiles]
            for key in list(self._open):
                if (owner := key[0]) and not (
                    (token := tokens.get(owner)) and token.in_force and token.profile in profiles
                ):
                    self._traffic.end("The token is no longer valid.", owner)
                    self._gateway.close_connections_of(owner)
                    self._tasks.start_soon(self._open.pop(key).close)

    async def close(self) -> None:
        async with anyio.create_task_group() as tasks:
            for tenant in self._open.values():
                tasks.start_soon(tenant.close)
