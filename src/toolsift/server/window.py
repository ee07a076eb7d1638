"""The one program at the end of a pipe. Its servers are its own, so they get its capabilities and its roots."""

import math
from functools import partial

import anyio
from mcp.server.connection import Connection
from mcp.shared.exceptions import MCPError
from mcp_types import CLIENT_CAPABILITIES_META_KEY

from toolsift.catalog.tool import Json, as_list, as_object
from toolsift.gateway.client import Client
from toolsift.server.requests import Context, connection_of

_ANSWER_SECONDS = 5
_FRESH_SECONDS = 30
"""The newer era has no notice that roots have changed, so they are asked for again after this long."""
_ROOTS_STATE = "toolsift-roots"


class Window:
    """It follows a stdio client's capabilities and roots. Over HTTP it is told of no message, so it does nothing."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._roots: Json = {"roots": []}
        self._fresh_until = -math.inf

    def heard(self, context: Context) -> None:
        """Note a message.

        Servers are started only after the first, which states the client's capabilities. So a call can use the process
        that was listed.
        """
        params, is_first = context.params or {}, self._client.capabilities is None
        if context.method == "initialize":
            stated = params.get("capabilities")
        else:
            stated = as_object(params.get("_meta")).get(CLIENT_CAPABILITIES_META_KEY, self._client.capabilities)
        self._client.capabilities = as_object(stated)
        if is_first:
            self._client.keep_ready()

    def roots_changed(self, context: Context) -> None:
        """This is for the handshake era, where a client can be asked at any time."""
        if self._has_roots:
            self._client.offer_roots(partial(_roots_of, connection_of(context)))

    def exchange_roots(self, rounds: Json) -> tuple[Json, Json | None]:
        """A client of the newer era can be asked only in answer to a request, so that comes before the request's work.

        Takes the request's answers and state. Gives what is left of them, and the question if one is due.
        """
        if rounds.get("requestState") == _ROOTS_STATE and self._has_roots:
            answer = as_object(as_object(rounds.get("inputResponses")).get("roots"))
            self._fresh_until = anyio.current_time() + _FRESH_SECONDS
            if (roots := {"roots": as_list(answer.get("roots"))}) != self._roots:
                self._roots = roots
                self._client.offer_roots(self._known_roots)
            return {}, None
        if rounds or not self._has_roots or anyio.current_time() < self._fresh_until or not self._needs_roots():
            return rounds, None
        requests = {"roots": {"method": "roots/list", "params": {}}}
        return rounds, {"resultType": "input_required", "inputRequests": requests, "requestState": _ROOTS_STATE}

    @property
    def _has_roots(self) -> bool:
        return isinstance((self._client.capabilities or {}).get("roots"), dict)

    def _needs_roots(self) -> bool:
        """A server of the newer era asks within a call by itself, unless roots decide which windows share it."""
        servers = map(self._client.workspace.server, self._client.view.servers)
        return not all(server.catalog and server.catalog.modern and server.entry.per_window for server in servers)

    async def _known_roots(self) -> Json:
        return self._roots


async def _roots_of(connection: Connection) -> Json:
    try:
        answer = await connection.send_raw_request("roots/list", None, {"timeout": _ANSWER_SECONDS})
    except MCPError:
        answer = {}
    return {"roots": as_list(answer.get("roots"))}
