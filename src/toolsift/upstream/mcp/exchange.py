"""One request while it is in flight: its deadline, and everything that passes between server and caller meanwhile."""

import math
from collections.abc import Mapping

import anyio
import mcp_types as types

from toolsift import limits
from toolsift.catalog.tool import Json, as_object
from toolsift.errors import NoAnswerError, RpcError
from toolsift.upstream.interface import Caller, Upstream
from toolsift.upstream.mcp.connection import Connection

_EMPTY_ROUND_SECONDS = 0.1


async def own_answer(upstream: Upstream, method: object) -> Json:
    """To a server's question that is not put to a caller."""
    if method == "roots/list":
        return await upstream.roots()
    if method == "elicitation/create":
        return {"action": "decline"}
    fix = "the client cannot answer it" if upstream.settings.sampling else 'it needs "sampling": true'
    raise RpcError(types.INVALID_REQUEST, f"toolsift did not relay {method}: {fix}.")


class Exchange:
    """Times one request, and relays its progress, logs and questions."""

    def __init__(self, caller: Caller, upstream: Upstream) -> None:
        self.caller = caller
        self._upstream = upstream
        self._settings = upstream.settings
        self._deadline = anyio.CancelScope()
        self._latest = anyio.current_time() + self._settings.timeout * limits.TIMEOUT_EXTENSION
        self._questions = 0
        self._in_order = anyio.Lock(fast_acquire=True)

    @property
    def timed_out(self) -> bool:
        return self._deadline.cancelled_caught

    async def run(self, connection: Connection, method: str, params: Json, schema: Json | None) -> Json:
        with self._deadline:
            self._extend()
            result = await self._rounds(connection, method, params, schema)
            async with self._in_order:  # what the server said before its result must reach the caller before it too
                return result
        timeout = self._settings.timeout
        reason = f'it was cancelled at its time limit ({timeout:g} s). Raise the server\'s "timeout" if it needs longer'
        raise NoAnswerError(reason, may_have_run=True)

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        self._extend()
        async with self._in_order:
            await self.caller.progress(progress, total, message)

    async def log(self, params: Json) -> None:
        async with self._in_order:
            await self.caller.log(params)

    async def answers(self, requests: Mapping[str, Json]) -> dict[str, Json]:
        """Put a server's questions to the caller. What the caller cannot answer is turned down at once."""
        answers, for_caller = {}, {}
        for key, request in requests.items():
            if request.get("method") != "roots/list" and self._may_pass_on(request):
                for_caller[key] = request
            else:
                answers[key] = await own_answer(self._upstream, request.get("method"))
        return answers | await self._ask(for_caller) if for_caller else answers

    async def _ask(self, requests: Mapping[str, Json]) -> dict[str, Json]:
        """A person's thinking time is not the server's."""
        asked_at = anyio.current_time()
        self._questions += 1
        self._extend()
        try:
            return await self.caller.ask(requests)
        finally:
            self._questions -= 1
            self._latest += anyio.current_time() - asked_at
            self._extend()

    async def _rounds(self, connection: Connection, method: str, params: Json, schema: Json | None) -> Json:
        """In the newer era a server asks by answering `input_required`, and the request is repeated with answers."""
        params = {**params, "_meta": self.caller.meta | (self._envelope(connection) if connection.modern else {})}
        resumed = self.caller.rounds or {} if connection.modern else {}
        for _ in range(limits.ROUNDS):
            result = await connection.request(method, params | resumed, schema=schema, on_progress=self.progress)
            if not connection.modern:
                return {key: value for key, value in result.items() if key != "resultType"}
            if result.get("resultType") != "input_required":
                return result
            requests = {key: as_object(request) for key, request in as_object(result.get("inputRequests")).items()}
            if self.caller.rounds is not None and all(map(self._may_pass_on, requests.values())):
                return result
            resumed = {"requestState": result["requestState"]} if "requestState" in result else {}
            if requests:
                resumed["inputResponses"] = await self.answers(requests)
            else:
                await anyio.sleep(_EMPTY_ROUND_SECONDS)
        raise NoAnswerError(f"it asked for input {limits.ROUNDS} times, which is the limit", may_have_run=True)

    def _may_pass_on(self, request: Json) -> bool:
        if request.get("method") == "roots/list":
            return "roots" in self.caller.capabilities
        return self.caller.can_answer(request) and (
            self._settings.sampling or request["method"] == "elicitation/create"
        )

    def _envelope(self, connection: Connection) -> Json:
        """For a call, the server is told what this caller can do. For lists it is told the same whoever calls."""
        able = {name: value for name, value in self.caller.capabilities.items() if name in connection.offered}
        envelope: Json = {types.CLIENT_CAPABILITIES_META_KEY: {"roots": {}} | able}
        return envelope | ({types.LOG_LEVEL_META_KEY: self.caller.log_level} if self.caller.log_level else {})

    def _extend(self) -> None:
        soonest = min(anyio.current_time() + self._settings.timeout, self._latest)
        self._deadline.deadline = math.inf if self._questions else soonest
