"""One request while it is in flight: its deadline, and everything that passes between server and caller meanwhile."""

import math
import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial

import anyio
import mcp_types as types

from toolsift import limits
from toolsift.catalog.results import needs_input, well_formed, with_note
from toolsift.catalog.tool import Json, Tool, as_object
from toolsift.errors import NoAnswerError, RpcError, UpstreamError
from toolsift.masking import masked
from toolsift.text import compact_json, one_line
from toolsift.upstream.interface import Caller, Upstream
from toolsift.upstream.mcp.backlog import NoticeBacklog
from toolsift.upstream.mcp.connection import Connection
from toolsift.upstream.mcp.deadline import Deadline
from toolsift.upstream.mcp.offers import offer_for

RELATED_TASK = "io.modelcontextprotocol/related-task"
_EMPTY_ROUND_SECONDS = 0.1
_CANCEL_SECONDS = 1
_NOBODY_ASKED = (
    "The server had a question that could not be put to the user, so toolsift cancelled it. "
    "The user has not seen it, and has refused nothing."
)


async def own_answer(upstream: Upstream, method: object) -> Json:
    """toolsift's answer to a server's question that is not put to a caller."""
    if method == "roots/list":
        return await upstream.roots()
    if method == "elicitation/create":
        return {"action": "cancel"}  # "decline" would say that the user refused.
    fix = "the client cannot answer it" if upstream.settings.sampling else 'it needs "sampling": true'
    raise RpcError(types.INVALID_REQUEST, f"toolsift did not relay {method}: {fix}.")


class Exchange:
    """Times one request, and relays its progress, logs and questions."""

    def __init__(self, caller: Caller, upstream: Upstream, backlog: NoticeBacklog) -> None:
        self.caller = caller
        self._backlog = backlog
        self.cancelled_question = False
        self.task_token: str | None = None
        """The progress token of a call that runs as a task, and so outlasts its request."""
        self._upstream = upstream
        self._settings = upstream.settings
        self._deadline = Deadline(self._settings.timeout)
        self._ended = False
        self._latest = anyio.current_time() + self._settings.timeout * limits.TIMEOUT_EXTENSION
        self._questions = 0
        self._in_order = anyio.Lock(fast_acquire=True)

    @property
    def timed_out(self) -> bool:
        return self._deadline.scope.cancelled_caught

    async def run(self, connection: Connection, method: str, params: Json, tool: Tool | None) -> Json:
        stray_errors = connection.stray_errors.count
        try:
            with self._deadline.scope:
                self._extend()
                if connection.modern:
                    result = await self._rounds(connection, method, params, tool.own_input_schema if tool else None)
                elif tool and as_object(tool.definition.get("execution")).get("taskSupport") == "required":
                    result = await self._task(connection, params)
                else:
                    result = await self._plain(connection, method, params)
                async with self._in_order:  # What the server said before its result must reach the caller first too.
                    noted = tool and self.cancelled_question and not needs_input(result)
                    return with_note(well_formed(result), _NOBODY_ASKED) if noted else result
        finally:
            self._ended = True
            self._extend()
        limit = f"it was cancelled at its time limit ({self._settings.timeout:g} s)"
        if (stray := connection.stray_errors).count != stray_errors:
            then = f". Then {limit}"
            raise NoAnswerError(stray.latest + then, may_have_run=True, summary=stray.summary + then)
        raise NoAnswerError(f'{limit}. Raise the server\'s "timeout" if it needs longer', may_have_run=True)

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        self._extend()
        await self._pass_on(len(message or ""), partial(self.caller.progress, progress, total, message))

    async def log(self, params: Json) -> None:
        await self._pass_on(len(compact_json(params)), partial(self.caller.log, params))

    async def _pass_on(self, size: int, send: Callable[[], Awaitable[None]]) -> None:
        async def in_order() -> None:
            async with self._in_order:
                await send()

        await self._backlog.deliver(self.caller.connection, size, in_order)

    async def answers(self, requests: Mapping[str, Json]) -> dict[str, Json]:
        """Put a server's questions to the caller. What the caller cannot answer is turned down at once."""
        answers, for_caller = {}, {}
        for key, request in requests.items():
            if self._may_pass_on(request):
                for_caller[key] = request
            else:
                self.cancelled_question |= request.get("method") == "elicitation/create"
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

    async def _plain(self, connection: Connection, method: str, params: Json) -> Json:
        """It asks for progress even if the caller did not, since progress keeps a long call alive."""
        meta = self.caller.meta
        on_progress = self.progress if meta or connection.takes_meta else None
        try:
            result = await connection.request(method, {**params, "_meta": meta}, on_progress=on_progress)
        except RpcError as error:
            words = error.message + (compact_json(error.data) if error.data else "")
            is_refusal = error.code in (types.INVALID_PARAMS, types.INVALID_REQUEST) and on_progress and not meta
            named = [key for key in ("progressToken", '"_meta"', "'_meta'") if key in words] if is_refusal else []
            if not named or any(key in compact_json(params) for key in ("progressToken", "_meta")):
                raise
            connection.takes_meta = False
            summary = "it refused the _meta that toolsift added, and gets no more"
            reason = f"{summary}: {one_line(masked(words), 2_000)}"
            # No tool sees the token, so only an error that names it is proof that none ran.
            raise NoAnswerError(
                reason, may_have_run="progressToken" not in named, transient=True, summary=summary
            ) from error
        result.pop("resultType", None)
        return result

    async def _task(self, connection: Connection, params: Json) -> Json:
        """Call a tool that must run as a task, and wait for it. To its caller it is an ordinary call."""
        self.task_token = secrets.token_hex(8)
        meta = self.caller.meta | {"progressToken": self.task_token}
        created = await connection.request("tools/call", {**params, "task": {}, "_meta": meta})
        if "taskId" not in as_object(created.get("task")):
            return created
        task = {"taskId": created["task"]["taskId"]}
        try:
            result = await connection.request("tasks/result", task)
        except NoAnswerError as error:
            error.may_have_run = True
            raise
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(_CANCEL_SECONDS, shield=True), suppress(UpstreamError):
                await connection.request("tasks/cancel", task)
            raise
        as_object(result.get("_meta")).pop(RELATED_TASK, None)
        return result

    async def _rounds(self, connection: Connection, method: str, params: Json, schema: Json | None) -> Json:
        """In the newer era a server asks by answering `input_required`, and the request is repeated with answers."""
        params = {**params, "_meta": self.caller.meta | self._envelope()}
        resumed = self.caller.rounds or {}
        for earlier_rounds in range(limits.ROUNDS):
            try:
                result = await connection.request(method, params | resumed, schema=schema, on_progress=self.progress)
            except NoAnswerError as error:
                error.may_have_run |= earlier_rounds > 0
                raise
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

    def _envelope(self) -> Json:
        """For a call, the server is told what this caller can do. For lists it is told the same whoever calls."""
        offer = offer_for(self.caller.capabilities, sampling=self._settings.sampling)
        envelope: Json = {types.CLIENT_CAPABILITIES_META_KEY: offer}
        return envelope | ({types.LOG_LEVEL_META_KEY: self.caller.log_level} if self.caller.log_level else {})

    def _extend(self) -> None:
        soonest = min(anyio.current_time() + self._settings.timeout, self._latest)
        self._deadline.move_to(math.inf if self._questions or self._ended else soonest)
