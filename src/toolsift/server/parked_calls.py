"""Questions for a client of the newer era, which can be asked only by answering its request with `input_required`.

The work that has the question cannot be run again, as it may have done things already. So it runs in a task of its
own and is parked there. The client gets a random, single-use token as `requestState`, and its repeated request resumes
the work. A server of the newer era needs none of this: its own `input_required` is passed through.
"""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

import anyio
import mcp_types as types

from toolsift import limits
from toolsift.catalog.tool import Json, as_object
from toolsift.errors import RpcError
from toolsift.gateway.client import Client, Request
from toolsift.server.requests import Context, McpRequest

_PREFIX = "toolsift_"
_QUESTIONS = {"elicitation", "sampling", "roots"}

Work = Callable[[Request], Awaitable[Json]]


@dataclass(eq=False)
class _Parkable(McpRequest):
    """A request whose work can wait for answers across several of the client's requests."""

    asked: object = None
    """What a resuming request has to repeat."""
    questions: dict[str, Json] = field(default_factory=dict)
    answers: dict[str, Json] = field(default_factory=dict)
    outcome: Json | Exception | None = None
    changed: anyio.Event = field(default_factory=anyio.Event)
    answered: anyio.Event = field(default_factory=anyio.Event)
    put_to_client: anyio.Event | None = None
    """The `answered` of the questions that the client has seen. A server may have withdrawn those for others."""
    one_at_a_time: anyio.Lock = field(default_factory=anyio.Lock)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    async def ask(self, questions: Mapping[str, Json]) -> dict[str, Json]:
        self.rounds = None  # The client now holds our state, so it cannot hold a server's too.
        async with self.one_at_a_time:
            if self.outcome is not None:
                raise RpcError(types.INTERNAL_ERROR, "The call that this question came with has ended.")
            self.questions, self.answers, self.answered = dict(questions), {}, anyio.Event()
            self.changed.set()
            try:
                await self.answered.wait()
            finally:
                self.questions = {}
            return self.answers


class ParkedCalls:
    """The calls of one client that wait for it to come back with an answer."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._tasks = client.workspace.tasks
        self._parked: dict[str, _Parkable] = {}

    @property
    def waiting(self) -> int:
        return sum(call.outcome is None and bool(call.questions) for call in self._parked.values())

    async def run(self, context: Context, work: Work, rounds: Json) -> Json:
        """`rounds` has the answers and state of a repeated request."""
        params = context.params or {}
        asked = (context.method, *(params.get(key) or None for key in ("name", "uri", "arguments")))
        if str(rounds.get("requestState")).startswith(_PREFIX):
            return await self._next_reply(self._resume(context, asked, rounds))
        call = _Parkable.of(self._client, context)
        call.asked, call.rounds = asked, rounds
        if not call.capabilities.keys() & _QUESTIONS:  # Nothing can be asked, so nothing is parked.
            return await work(call)
        self._tasks.start(self._work, call, work)
        return await self._next_reply(call)

    def _resume(self, context: Context, asked: object, rounds: Json) -> _Parkable:
        call = self._parked.get(rounds["requestState"])
        if call is None or call.asked != asked:
            raise RpcError(
                types.INVALID_PARAMS,
                "This requestState has expired, was used already, or belongs to another request or gateway process. "
                "Behind a load balancer, an answer has to reach the replica that asked. Make the call again.",
            )
        del self._parked[rounds["requestState"]]
        call.context = context
        given = as_object(rounds.get("inputResponses")) if call.put_to_client is call.answered else {}
        call.answers |= {key: as_object(given[key]) for key in call.questions if key in given}
        call.questions = {key: question for key, question in call.questions.items() if key not in given}
        if not call.questions:
            call.answered.set()
        return call

    async def _next_reply(self, call: _Parkable) -> Json:
        try:
            while call.outcome is None and not call.questions:
                call.changed = anyio.Event()
                await call.changed.wait()
        except BaseException:  # The client cancelled.
            call.scope.cancel()
            raise
        if isinstance(call.outcome, Exception):
            raise call.outcome
        return self._park(call) if call.outcome is None else call.outcome

    def _park(self, call: _Parkable) -> Json:
        if len(self._parked) >= limits.WAITING_CALLS:
            call.scope.cancel()
            raise RpcError(
                types.INTERNAL_ERROR, f"{limits.WAITING_CALLS} calls are waiting for answers, which is the limit."
            )
        self._parked[token := _PREFIX + secrets.token_urlsafe(24)] = call
        call.put_to_client = call.answered
        self._tasks.start(self._expire, token, call.answered)
        return {"resultType": "input_required", "inputRequests": call.questions, "requestState": token}

    async def _expire(self, token: str, answered: anyio.Event) -> None:
        with anyio.move_on_after(limits.ANSWER_SECONDS):
            await answered.wait()
        if call := self._parked.pop(token, None):
            call.scope.cancel()
            call.answered.set()

    @staticmethod
    async def _work(call: _Parkable, work: Work) -> None:
        with call.scope:
            try:
                call.outcome = await work(call)
            except Exception as error:  # The request that waits for this work raises it.
                call.outcome = error
            call.changed.set()
