"""A running server: the requests in flight to it, what it says unasked, and how long it stays up."""

import logging
import math
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial

import anyio
from mcp_types import METHOD_NOT_FOUND

from toolsift import limits
from toolsift.catalog.results import text_of
from toolsift.catalog.tool import Json, Tool, as_object, as_text
from toolsift.errors import NoAnswerError, RpcError, UpstreamError
from toolsift.masking import masked_json
from toolsift.upstream.interface import LOG_LEVELS, Caller, Upstream
from toolsift.upstream.mcp.backlog import NoticeBacklog
from toolsift.upstream.mcp.connection import Connection
from toolsift.upstream.mcp.exchange import RELATED_TASK, Exchange, own_answer
from toolsift.upstream.mcp.offers import handshake_offer_for, offer_for
from toolsift.upstream.mcp.roots import Roots
from toolsift.upstream.mcp.watcher import Watcher

logger = logging.getLogger(__name__)

_UNUSED_SECONDS = 30
"""How long a server that was started only to be listed stays up, in case a call follows."""
_AUXILIARY_SECONDS = 2

# Over HTTP the SDK handles whatever arrives on a request's own stream in that request's context.
# The reference is weak because asyncio keeps a cancelled timer's context, which would keep a closed window alive.
_current: ContextVar[Callable[[], Exchange | None]] = ContextVar("exchange", default=lambda: None)


class Session:
    """One connection, from its handshake until it closes or has been idle for long enough."""

    def __init__(self, upstream: Upstream, connection: Connection) -> None:
        self.connection = connection
        self.watcher = Watcher(connection, upstream)
        self.roots = Roots(upstream, connection)
        self.needs_legacy = False
        """Set if the server has turned out to work only in the handshake era."""
        self._upstream = upstream
        self._exchanges: list[Exchange] = []
        self._backlog = NoticeBacklog(
            upstream.name, lambda: len({one.caller.connection for one in self._exchanges}) == 1
        )
        self._used = False
        self._timeouts = 0
        self._abandoned: dict[object, float] = {}
        """When each token's, or else connection's, latest call was given up on. The server may still be at it."""
        self._served: dict[object, float] = {}
        """When each client's latest call ended. The server may go on logging about it."""
        self._retired = False
        self._lifetime = anyio.CancelScope()
        self._log_level = len(LOG_LEVELS)
        self._offer = connection.offered = self._offer_now()
        connection.offered_for_lists = offer_for(None, sampling=upstream.settings.sampling)
        connection.on_request, connection.on_notification = self._on_request, self._on_notification
        connection.room_to_read = self._backlog.room
        connection.on_forgotten = partial(self.end, after_calls=True)

    @property
    def over(self) -> bool:
        return self._retired or self._lifetime.cancel_called or self.connection.closed.is_set()

    @property
    def misinformed(self) -> bool:
        """It was started to be listed, before its client's roots or capabilities were known, and has had no call."""
        return not (self._used or self.connection.modern) and (self.roots.outdated or self._offer != self._offer_now())

    @property
    def busy(self) -> bool:
        return bool(self._exchanges)

    async def live(self) -> None:
        """Returns when the server has gone, or is no longer wanted."""
        self.reset_idle_timer()
        with self._lifetime:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.watcher.run)
                await self.connection.closed.wait()
                self._lifetime.cancel()

    def end(self, *, after_calls: bool = False) -> None:
        self._retired = True
        if not (after_calls and self.busy):
            self._lifetime.cancel()

    def reset_idle_timer(self) -> None:
        """Set the time at which the server is stopped for being idle."""
        seconds = self._upstream.settings.idle_timeout or math.inf
        if self.busy or (self._upstream.subscriptions and not self._retired):
            seconds = math.inf
        elif self._retired or not self._used:
            seconds = 0 if self._retired else min(seconds, _UNUSED_SECONDS)
        if not self._lifetime.cancel_called:
            self._lifetime.deadline = anyio.current_time() + seconds

    async def request(self, method: str, params: Json, caller: Caller, tool: Tool | None) -> Json:
        if self.over:
            raise NoAnswerError("it had just stopped", may_have_run=False, transient=True)
        self._upstream.check_room(caller, [exchange.caller for exchange in self._exchanges])
        exchange = Exchange(caller, self._upstream, self._backlog)
        self._exchanges.append(exchange)
        self._backlog.callers_changed()
        self._used = True
        self.reset_idle_timer()
        token = _current.set(weakref.ref(exchange))
        try:
            await self._ask_for_logs(caller.log_level)
            result = await exchange.run(self.connection, method, params, tool)
            self._timeouts = 0
            self._switch_era_if_needed(text_of(result) if result.get("isError") else "")
            return result
        except RpcError as error:
            self._switch_era_if_needed(error.message)
            raise
        except BaseException as error:
            if isinstance(error, NoAnswerError) and error.transient:
                self.watcher.mark_stale()  # A server with no sessions may come back as another version.
            if getattr(error, "may_have_run", True):
                _note_time(self._abandoned, caller.owner or caller.connection)
            if exchange.timed_out:
                await self._end_if_hung()
            raise
        finally:
            _current.reset(token)
            self._exchanges.remove(exchange)
            _note_time(self._served, caller.client_id)
            self.reset_idle_timer()

    def _offer_now(self) -> Json:
        return handshake_offer_for(self._upstream.client_capabilities(), sampling=self._upstream.settings.sampling)

    def _switch_era_if_needed(self, error: str) -> None:
        """The Python SDK speaks both eras, but a tool written with `ctx.elicit()` works only in the older.

        The SDK's words are all that tells this failure from any other of a tool's.
        """
        if (
            "transport context has no back-channel" in error[:500]
            and self.connection.modern
            and self._upstream.settings.protocol == "auto"
        ):
            self.needs_legacy = True
            self.end(after_calls=True)
            reason = (
                "it needs the older protocol to ask its question. toolsift has switched, so the next call will work"
            )
            raise NoAnswerError(reason, may_have_run=True, transient=True)

    async def _end_if_hung(self) -> None:
        """One time-out may be a slow tool. After two in a row, a server that ignores even a ping is replaced."""
        self._timeouts += 1
        if self._timeouts >= 2:
            with anyio.move_on_after(_AUXILIARY_SECONDS) as waited, suppress(UpstreamError):
                await self.connection.request("server/discover" if self.connection.modern else "ping", {})
            if waited.cancelled_caught:
                self.end(after_calls=True)

    async def _ask_for_logs(self, level: str | None) -> None:
        """An older server has one level for all callers, so it gets the lowest that any has asked for."""
        wanted = LOG_LEVELS.index(level) if level in LOG_LEVELS else self._log_level
        if wanted < self._log_level and not self.connection.modern and "logging" in self.connection.capabilities:
            self._log_level = wanted
            with anyio.move_on_after(_AUXILIARY_SECONDS), suppress(UpstreamError):
                await self.connection.request("logging/setLevel", {"level": level})

    def _exchange_meant(self, *, for_log: bool = False) -> Exchange | None:
        """Whose call the server is talking about. It does not say, and a guess could reach the wrong person."""
        if (current := _current.get()()) in self._exchanges:
            return current
        if len({exchange.caller.connection for exchange in self._exchanges}) != 1:
            return None
        caller = self._exchanges[-1].caller
        if _has_other(self._abandoned, caller.owner or caller.connection):
            return None
        return None if for_log and _has_other(self._served, caller.client_id) else self._exchanges[-1]

    async def _on_request(self, method: str, params: Json) -> Json:
        if method == "ping":
            return {}
        if method == "roots/list":
            return await self.roots.answer(during_call=self.busy)
        if method not in ("elicitation/create", "sampling/createMessage"):
            raise RpcError(METHOD_NOT_FOUND, "Method not found", method)
        task = as_object(params.pop("_meta", None)).get(RELATED_TASK)
        if exchange := self._exchange_meant():
            answer = (await exchange.answers({"input": {"method": method, "params": params}}))["input"]
        else:
            logger.info("Turned down a question from %s: it is unclear whose call it belongs to.", self._upstream.name)
            for exchange in self._exchanges:
                exchange.cancelled_question |= method == "elicitation/create"
            answer = await own_answer(self._upstream, method)
        return {**answer, "_meta": {RELATED_TASK: task}} if task else answer

    async def _on_notification(self, method: str, params: Json) -> None:
        if method.endswith("/list_changed"):
            self.watcher.notice_change()
        elif method == "notifications/subscriptions/acknowledged":
            self.watcher.acknowledged.set()
        elif method in ("notifications/resources/updated", "notifications/elicitation/complete"):
            await self._upstream.notified(method, params)
        elif method == "notifications/progress" and isinstance(params.get("progressToken"), str):
            await self._on_task_progress(params)
        elif method == "notifications/message" and params.get("level") in LOG_LEVELS:
            message = self._labelled(params)
            if exchange := self._exchange_meant(for_log=True):
                await exchange.log(message)
            elif not self._exchanges:
                await self._upstream.notified(method, message)

    async def _on_task_progress(self, params: Json) -> None:
        done, total, message = (params.get(key) for key in ("progress", "total", "message"))
        exchange = next((one for one in self._exchanges if one.task_token == params["progressToken"]), None)
        if exchange and isinstance(done, int | float):
            await exchange.progress(done, total if isinstance(total, int | float) else None, as_text(message) or None)

    def _labelled(self, message: Mapping[str, object]) -> Json:
        names = [self._upstream.name] if self._upstream.settings.prefix else []
        label = "/".join([*names, *([str(message["logger"])] if message.get("logger") else [])])
        return {"level": message["level"], "data": masked_json(message.get("data", ""))} | (
            {"logger": label} if label else {}
        )


def _note_time(times: dict[object, float], who: object) -> None:
    """Only the latest two are kept, which is enough to tell whether someone else was here lately."""
    times.pop(who, None)
    times[who] = anyio.current_time()
    if len(times) > 2:
        del times[next(iter(times))]


def _has_other(times: Mapping[object, float], who: object) -> bool:
    since = anyio.current_time() - limits.ANSWER_SECONDS
    return any(other != who and when > since for other, when in times.items())
