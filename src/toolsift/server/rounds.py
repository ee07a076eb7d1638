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
from anyio.abc import TaskGroup

from toolsift import limits
from toolsift.catalog.tool import Json, as_object
from toolsift.errors import RpcError
from toolsift.server.callers import ClientCaller, Context
from toolsift.upstream.caller import Caller

_PREFIX = "toolsift_"

Work = Callable[[Caller], Awaitable[Json]]


@dataclass(eq=False)
class _Parkable(ClientCaller):
    request: object = None
    """What a resuming request has to repeat."""
    questions: dict[str, Json] = field(default_factory=dict)
    answers: dict[str, Json] = field(default_factory=dict)
    outcome: Json | Exception | None = None
    news: anyio.Event = field(default_factory=anyio.Event)
    answered: anyio.Event = field(default_factory=anyio.Event)
    put_to_client: anyio.Event | None = None
    """The `answered` of the questions that the client has seen. A server may have withdrawn those for others."""
    one_at_a_time: anyio.Lock = field(default_factory=anyio.Lock)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    async def ask(self, requests: Mapping[str, Json]) -> dict[str, Json]:
        self.rounds = None  # the client now holds our state, so it cannot hold a server's too
        async with self.one_at_a_time:
            if self.outcome is not None:
                raise RpcError(types.INTERNAL_ERROR, "The call that this question came with has ended.")
            self.questions, self.answers, self.answered = dict(requests), {}, anyio.Event()
            self.news.set()
            try:
                await self.answered.wait()
            finally:
                self.questions = {}
            return self.answers


class Rounds:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._parked: dict[str, _Parkable] = {}

    @property
    def parked(self) -> int:
        return sum(caller.outcome is None and bool(caller.questions) for caller in self._parked.values())

    async def run(self, context: Context, details: Json, work: Work) -> Json:
        params = dict(context.params or {})
        rounds = {key: params[key] for key in ("inputResponses", "requestState") if params.get(key) is not None}
        request = (context.method, *(params.get(key) or None for key in ("name", "uri", "arguments")))
        if str(rounds.get("requestState")).startswith(_PREFIX):
            caller = self._resume(context, request, rounds)
        elif details["capabilities"].keys() & {"elicitation", "sampling"}:
            caller = _Parkable(context=context, request=request, rounds=rounds, **details)
            self._tasks.start_soon(self._work, caller, work)
        else:  # nothing can be asked of this client, so nothing will be parked
            return await work(ClientCaller(context=context, rounds=rounds, **details))
        return await self._next_reply(caller)

    def _resume(self, context: Context, request: object, rounds: Json) -> _Parkable:
        caller = self._parked.get(rounds["requestState"])
        if caller is None or caller.request != request:
            raise RpcError(
                types.INVALID_PARAMS,
                "This requestState has expired, was used already, or belongs to another request or gateway process. "
                "Behind a load balancer, an answer has to reach the replica that asked. Make the call again.",
            )
        del self._parked[rounds["requestState"]]
        caller.context = context
        given = as_object(rounds.get("inputResponses")) if caller.put_to_client is caller.answered else {}
        caller.answers |= {key: as_object(given[key]) for key in caller.questions if key in given}
        caller.questions = {key: question for key, question in caller.questions.items() if key not in given}
        if not caller.questions:
            caller.answered.set()
        return caller

    async def _next_reply(self, caller: _Parkable) -> Json:
        try:
            while caller.outcome is None and not caller.questions:
                caller.news = anyio.Event()
                await caller.news.wait()
        except BaseException:  # the client cancelled
            caller.scope.cancel()
            raise
        if isinstance(caller.outcome, Exception):
            raise caller.outcome
        return self._park(caller) if caller.outcome is None else caller.outcome

    def _park(self, caller: _Parkable) -> Json:
        if len(self._parked) >= limits.WAITING_CALLS:
            caller.scope.cancel()
            raise RpcError(
                types.INTERNAL_ERROR, f"{limits.WAITING_CALLS} calls are waiting for answers, which is the limit."
            )
        self._parked[token := _PREFIX + secrets.token_urlsafe(24)] = caller
        caller.put_to_client = caller.answered
        self._tasks.start_soon(self._expire, token, caller.answered)
        return {"resultType": "input_required", "inputRequests": caller.questions, "requestState": token}

    async def _expire(self, token: str, answered: anyio.Event) -> None:
        with anyio.move_on_after(limits.ANSWER_SECONDS):
            await answered.wait()
        if caller := self._parked.pop(token, None):
            caller.scope.cancel()
            caller.answered.set()

    @staticmethod
    async def _work(caller: _Parkable, work: Work) -> None:
        with caller.scope:
            try:
                caller.outcome = await work(caller)
            except Exception as error:  # for the request that is waiting on it to raise
                caller.outcome = error
            caller.news.set()
