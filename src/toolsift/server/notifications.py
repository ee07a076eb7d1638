"""What clients are told unasked: that a list has changed, that a resource was updated, and stray log messages."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress

import anyio
import mcp_types as types
from mcp.server.connection import Connection
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ResourceUpdated, event_from_wire

from toolsift import limits
from toolsift.catalog.tool import Json
from toolsift.errors import RequestError, ToolsiftError
from toolsift.gateway import resources
from toolsift.gateway.client import Client
from toolsift.server.requests import Context, connection_of, pages_sent_to, wants_log
from toolsift.tasks import background_tasks
from toolsift.view.view import View

_SEND_SECONDS = 5
_GATHER_SECONDS = 0.05

Subscriptions = dict[str, tuple[str, str]]
"""From the URI that a client used to the server and its own URI."""


class Notifier:
    """Handshake-era clients are told through their sessions, and newer ones through their `subscriptions/listen`."""

    def __init__(self, client: Client) -> None:
        self._client, self._workspace = client, client.workspace
        self._view, self._seen = client.view, client.workspace.changes.count
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._sessions: dict[Connection, Subscriptions] = {}
        self._listeners: dict[object, Subscriptions] = {}

    def join(self, context: Context) -> Subscriptions:
        connection = connection_of(context)
        if connection not in self._sessions:
            self._sessions[connection] = {}
            connection.state["stdio"] = context.request is None
            connection.exit_stack.callback(lambda: self._release(self._sessions.pop(connection).values()))
        return self._sessions[connection]

    async def subscribe(self, subscriptions: Subscriptions, uri: str) -> None:
        if len(subscriptions) >= limits.SUBSCRIPTIONS:
            raise RequestError(f"A client may have {limits.SUBSCRIPTIONS:,} subscriptions. Unsubscribe from some.")
        if uri not in subscriptions:
            server, own_uri = await resources.locate(self._client, uri)
            await (await self._workspace.server(server).start(self._client.owner)).subscribe(own_uri)
            subscriptions[uri] = server, own_uri

    async def unsubscribe(self, server: str, uri: str) -> None:
        with suppress(ToolsiftError):
            await self._workspace.server(server).upstream(self._client.owner).unsubscribe(uri)

    async def listen(self, context: Context, params: types.SubscriptionsListenRequestParams) -> types.Result:
        subscriptions = self._listeners.setdefault(key := object(), {})
        try:
            for uri in params.notifications.resource_subscriptions or ():
                with suppress(ToolsiftError):  # The acknowledgement lists only those that worked.
                    await self.subscribe(subscriptions, uri)
            params.notifications.resource_subscriptions = list(subscriptions)
            return await self._listen(context, params)
        finally:
            self._release(self._listeners.pop(key).values())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self._client.listening(self._from_server):
            async with background_tasks() as tasks:
                tasks.repeat(self._announce_next_change)
                yield

    def _release(self, subscribed: Iterable[tuple[str, str]]) -> None:
        """In the gateway's tasks, since the workspace may be closing while other windows go on using the server."""
        for server, uri in subscribed:
            self._workspace.gateway.tasks.start(self.unsubscribe, server, uri)

    async def _announce_next_change(self) -> None:
        await self._workspace.changes.wait(self._seen)
        await anyio.sleep(_GATHER_SECONDS)
        before, self._view, self._seen = self._view, self._client.view, self._workspace.changes.count
        old, new = _lists(before), _lists(self._view)
        for method in (f"notifications/{kind}/list_changed" for kind in new if new[kind] != old[kind]):
            if event := event_from_wire(method, None):
                await self._bus.publish(event)
            self._tell(self._sessions, method, None)

    async def _from_server(self, server: str, method: str, params: Json) -> None:
        if method == "notifications/message":  # It may be about any client's business, so only a sole client gets it.
            sole = (c for c in self._sessions if c.state["stdio"] and wants_log(c.state.get("level", "info"), params))
            self._tell(sole, method, params)
            return
        if method == "notifications/elicitation/complete":
            self._tell((c for c in self._sessions if params.get("elicitationId") in pages_sent_to(c)), method, params)
            return
        updated = str(params.get("uri"))
        # The SDK's listeners pass only the very URI that was subscribed to.
        for uri in {uri for wanted in self._listeners.values() for uri, _ in _affected(wanted, server, updated)}:
            await self._bus.publish(ResourceUpdated(uri))
        for connection, wanted in self._sessions.items():
            for uri in {uri + rest for uri, rest in _affected(wanted, server, updated)}:
                self._tell([connection], method, {"uri": uri})

    def _tell(self, connections: Iterable[Connection], method: str, params: Json | None) -> None:
        """Each in a task of its own, so that a client that does not read holds up nobody."""

        async def tell(connection: Connection) -> None:
            with anyio.move_on_after(_SEND_SECONDS):
                await connection.notify(method, params)

        for connection in connections:
            self._workspace.tasks.start(tell, connection)


def _affected(subscriptions: Subscriptions, server: str, updated: str) -> Iterator[tuple[str, str]]:
    """An update may name a part of a resource. Gives the client's URI for each whole, and what the part adds to it."""
    for uri, (its_server, own) in subscriptions.items():
        rest = updated[len(own) :]
        if its_server == server and updated.startswith(own) and (own.endswith("/") or rest[:1] in ("", "/", "?", "#")):
            yield uri, rest


def _lists(view: View) -> dict[str, object]:
    return {
        "tools": view.tool_list.definitions,
        "prompts": view.resources.prompts,
        "resources": (view.resources.resources, view.resources.templates),
    }
