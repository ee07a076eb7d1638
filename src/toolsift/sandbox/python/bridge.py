"""The host's side of one run: all that the sandbox can call. Only plain data crosses."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from toolsift.catalog.printed import printed_text
from toolsift.catalog.tool import Json
from toolsift.errors import ToolsiftError
from toolsift.fairness import in_thread
from toolsift.limits import SCRIPT_CALLS
from toolsift.sandbox.arguments import with_texts
from toolsift.sandbox.backlog import Backlog
from toolsift.sandbox.host import Host, LimitError
from toolsift.sandbox.python.compat.parsing import OURS
from toolsift.sandbox.python.processes import Library
from toolsift.sandbox.python.values import to_json, to_text
from toolsift.text import count

_SMALL_CHARS = 100_000
_Answer = tuple[str, str | None] | None
"""JSON, and the text that the server printed if that was in Python's notation. None says to `_take` it."""


class Bridge:
    """Answers the sandbox's numbered requests, each in a task that `_wake` can cut short."""

    def __init__(self, host: Host, library: Library) -> None:
        self._host = host
        self._library_process = library
        self._requests: dict[int, asyncio.Task[Any]] = {}
        self._loop = asyncio.get_running_loop()
        self._backlog = Backlog()
        self._held: dict[int, _Answer] = {}
        self._closed = False
        self.scope = anyio.CancelScope()
        self.failure: Exception | None = None
        """What cancelled `scope`. The script gets no chance to catch it."""
        self.tool_errors: set[str] = set()

    @property
    def _handlers(self) -> dict[str, Callable[..., Awaitable[object]]]:
        return {
            "call": self._call,
            "load_result": self._load_result,
            "progress": self._progress,
            "sleep": self._sleep,
            "library": self._library,
            "expect": self._expect,
            "unmade": self._unmade,
        }

    def functions(self) -> dict[str, Any]:
        """The prelude's `_host_` functions. It only ever calls them, since Monty needs a round trip to read one."""
        return {f"{OURS}host{each.__name__}": each for each in (self._request, self._wake, self._take)}

    def print(self, _stream: str, text: str) -> None:
        if self.failure is None:
            try:
                self._host.print(text)
            except Exception as error:
                self._fail(error)

    def close(self) -> None:
        """Monty runs each call as a task of its own, and leaves it running."""
        self._closed = True
        self._held.clear()
        for task in self._requests.values():
            task.cancel()

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.scope.cancel()

    async def _request(self, kind: str, number: int, *given: object) -> object:
        if self._closed or self.failure:
            raise RuntimeError("The script has ended.")
        task = self._requests[number] = asyncio.create_task(self._attempt(kind, number, *given))
        task.add_done_callback(lambda _: self._ended(number))
        await asyncio.wait([task])
        if isinstance(answer := None if task.cancelled() else task.result(), Exception):
            raise answer
        return answer

    async def _attempt(self, kind: str, *given: object) -> object:
        """The answer, or the error that the script should get instead."""
        try:
            return await self._handlers[kind](*given)
        except Exception as error:
            if isinstance(error, LimitError) or not isinstance(error, ToolsiftError):
                # A script may neither catch a limit nor see the details of a fault of ours.
                self._fail(error)
                return None
            message = str(error).encode(errors="replace").decode()
            self.tool_errors.add(message)
            return RuntimeError(message)

    async def _wake(self, number: int) -> None:
        if task := self._requests.get(number):
            # A request that was sent just before must get as far as its first wait, as it would in CPython.
            self._loop.call_soon(task.cancel)

    async def _expect(self, _: int, calls: int) -> None:
        """A fan-out that is sure to pass the limit is refused before it writes anything."""
        if calls > SCRIPT_CALLS:
            raise LimitError(f"A script may make {SCRIPT_CALLS:,} calls, which is the limit. Split the work.")

    async def _call(self, number: int, name: object, arguments: object, texts: Json) -> _Answer:
        await self._expect(number, len(self._backlog) + 1)
        given = [name, arguments]
        await self._backlog.join(number).wait()
        tool, plain = await in_thread(to_json, given) if _is_nested(arguments) else to_json(given)
        if texts:
            plain = with_texts(plain, to_json(texts), self._host.input_schema(str(tool)))
        return self._answer(number, await self._host.call(str(tool), plain))

    async def _load_result(self, number: int, result_id: object) -> _Answer:
        await self._backlog.join(number, is_large=True).wait()
        return self._answer(number, await self._host.load_result(str(to_json(result_id))))

    def _answer(self, number: int, value: object) -> _Answer:
        """Monty sends all the answers that are ready in one message. So a large one waits until it is asked for."""
        answer = to_text(value), printed_text(value)
        if len(answer[0]) < _SMALL_CHARS:
            return answer
        self._held[number] = answer
        self._backlog.answered(number, len(answer[0]))
        return None

    def _take(self, number: int) -> _Answer:
        """Monty may call this on a thread of its own."""
        self._loop.call_soon_threadsafe(self._backlog.release, number)
        return self._held.pop(number, None)

    def _ended(self, number: int) -> None:
        del self._requests[number]
        if number not in self._held:
            self._backlog.release(number)

    async def _progress(self, _: int, message: object) -> None:
        await self._host.progress(str(to_json(message)))

    async def _sleep(self, _: int, seconds: float | None) -> None:
        await anyio.sleep(math.inf if seconds is None else max(seconds, 0))

    async def _library(self, _: int, *request: object) -> object:
        # Cutting an exchange short would leave its answer for the next question.
        return await asyncio.shield(self._library_process.ask(*request))

    async def _unmade(self, _: int, number: int) -> None:
        self._host.note(
            f"{count(number, 'call')} never ran, because nothing awaited {'it' if number == 1 else 'them'}."
        )


def _is_nested(arguments: object) -> bool:
    """Whether converting them could take long. The others stay out of threads, and so keep their order."""
    return (
        not isinstance(arguments, dict)
        or len(arguments) > 100
        or any(isinstance(value, dict | list | tuple | set) for value in arguments.values())
    )
