"""The host's side of one run: all that the sandbox can call. Only plain data crosses."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from toolsift.errors import ToolsiftError
from toolsift.sandbox.host import Host
from toolsift.sandbox.python.values import to_json, to_text


class Bridge:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._tasks: set[asyncio.Task[Any]] = set()
        self._semaphores: dict[tuple[int, int], asyncio.Semaphore] = {}
        self._closed = False
        self.scope = anyio.CancelScope()
        self.failure: Exception | None = None
        """What cancelled `scope`. The script gets no chance to catch it."""
        self.tool_errors: set[str] = set()

    def functions(self) -> dict[str, Any]:
        functions = (self._call, self._load_result, self._progress, self._acquire, self._release, self._take_turns)
        return {f"_host{function.__name__}": self._guarded(function) for function in functions}

    def print(self, _stream: str, text: str) -> None:
        if self.failure is None:
            try:
                self._host.print(text)
            except Exception as error:
                self._fail(error)

    def close(self) -> None:
        """Monty runs each call as a task of its own, and leaves it running."""
        self._closed = True
        for task in self._tasks:
            task.cancel()

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.scope.cancel()

    def _guarded(self, function: Callable[..., Awaitable[object]]) -> Callable[..., Awaitable[object]]:
        async def guarded(*given: object) -> object:
            if self._closed or self.failure:
                raise RuntimeError("The script has ended.")
            task = asyncio.create_task(attempt(*given))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return await task

        async def attempt(*given: object) -> object:
            try:
                return await function(*given)
            except ToolsiftError as error:
                message = str(error).encode(errors="replace").decode()
                self.tool_errors.add(message)
                raise RuntimeError(message) from None
            except Exception as error:
                # Our own fault, whose details are not for the script.
                self._fail(error)
                return None

        return guarded

    async def _call(self, name: object, arguments: object) -> str:
        given = [name, arguments]
        tool, plain = await asyncio.to_thread(to_json, given) if _is_nested(arguments) else to_json(given)
        return to_text(await self._host.call(str(tool), plain))

    async def _load_result(self, result_id: object) -> str:
        return to_text(await self._host.load_result(str(to_json(result_id))))

    async def _progress(self, message: object) -> None:
        await self._host.progress(str(to_json(message)))

    async def _acquire(self, key: int, size: int) -> None:
        await self._semaphores.setdefault((key, size), asyncio.Semaphore(size)).acquire()

    async def _release(self, key: int, size: int) -> None:
        self._semaphores.setdefault((key, size), asyncio.Semaphore(size)).release()

    async def _take_turns(self, theirs: int, ours: int) -> None:
        await self._release(theirs, 0)
        await self._acquire(ours, 0)


def _is_nested(arguments: object) -> bool:
    """Whether converting them could take long. The others stay out of threads, and so keep their order."""
    return (
        not isinstance(arguments, dict)
        or len(arguments) > 100
        or any(isinstance(value, dict | list | tuple | set) for value in arguments.values())
    )
