"""Start a worker for one script, answer its requests, and kill it. `prelude.lua` is the other side."""

import json
import math
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import Process, TaskGroup
from anyio.lowlevel import checkpoint
from anyio.streams.buffered import BufferedByteReceiveStream

from toolsift import open_files
from toolsift.catalog.printed import printed_text
from toolsift.catalog.tool import Json
from toolsift.errors import ScriptError, ToolsiftError
from toolsift.fairness import in_thread
from toolsift.limits import NESTING, SCRIPT_CALLS, SCRIPT_MEMORY_BYTES, SCRIPT_VALUE_BYTES
from toolsift.sandbox.arguments import EMPTY_TABLE, with_empty_tables_settled, with_texts
from toolsift.sandbox.backlog import Backlog
from toolsift.sandbox.host import Host, LimitError, Script
from toolsift.sandbox.lua.hints import explained
from toolsift.sandbox.lua.source import Source
from toolsift.text import compact_json

_FOLDER = Path(__file__).parent
_LIMITS = {"bytes": SCRIPT_VALUE_BYTES, "values": 2_000_000, "depth": NESTING}
"""Values are counted too, because a few bytes of JSON can become a far larger object in the gateway."""
_LONGEST_MESSAGE = 2 * SCRIPT_VALUE_BYTES
_SPARE_CPU_SECONDS = 5
_SLOW_TO_WALK_BYTES = 100_000


async def run(script: Script, host: Host) -> object:
    job = _job(script, await in_thread(Source, script.code), host)
    with anyio.CancelScope(shield=True):
        worker = await _start_worker(script.seconds)
    try:
        async with anyio.create_task_group() as tasks:
            try:
                return await _Conversation(worker, host, tasks).hold(job)
            finally:
                tasks.cancel_scope.cancel()
        raise AssertionError("only the caller cancels the conversation")
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    finally:
        with suppress(ProcessLookupError):
            worker.kill()
        with anyio.CancelScope(shield=True):
            await worker.aclose()


def _job(script: Script, source: Source, host: Host) -> Json:
    for line, server, function in source.unknown_calls(host.servers):
        raise ScriptError(f"Line {line}: {host.unknown_tool(server, function)}")
    definition = source.definitions().get(script.function or "")
    if script.function and not definition:
        raise ScriptError(f"There is no top-level function {script.function}. Write: function {script.function}()")
    return {
        "code": source.runnable(definition),
        "parameters": definition.parameters if definition else None,
        "arguments": script.arguments or {},
        "servers": {server: dict(functions) for server, functions in host.servers.items()},
        # A script that never awaits expects values, and a handle cannot pass for one in `==` or `if`.
        "overlap": source.awaits(),
        "limits": _LIMITS,
    }


async def _start_worker(seconds: float) -> Process:
    if not (lupa := find_spec("lupa")) or not lupa.origin:
        raise ScriptError("Lua needs the package lupa, which is not installed here. Write the script in Python.")
    settings = [Path(lupa.origin).parent.parent, SCRIPT_MEMORY_BYTES, math.ceil(seconds) + _SPARE_CPU_SECONDS]
    arguments = [_FOLDER / "worker.py", *settings, _FOLDER / "json.lua", _FOLDER / "prelude.lua"]
    try:
        return await anyio.open_process(
            [sys.executable, "-I", "-S", *map(str, arguments)],
            stderr=subprocess.DEVNULL,
            env={},
            start_new_session=True,  # Ctrl-C is for the gateway, which then cancels the script
        )
    except OSError as error:
        raise ScriptError(f"Lua could not start: {open_files.shortage(error) or error.strerror}.") from error


@dataclass
class _Request:
    size: int
    finished: anyio.Event = field(default_factory=anyio.Event)
    answer: bytes = b""


class _Conversation:
    """Reads a worker's requests, a line each, and answers them until the script is done."""

    def __init__(self, worker: Process, host: Host, tasks: TaskGroup) -> None:
        assert worker.stdin
        assert worker.stdout
        self._to_worker = worker.stdin
        self._from_worker = BufferedByteReceiveStream(worker.stdout)
        self._host = host
        self._tasks = tasks
        self._unawaited: dict[int, _Request] = {}
        self._bytes_in_flight = 0
        self._backlog = Backlog()

    async def hold(self, job: Json) -> object:
        try:
            await self._to_worker.send(_line(job))
            while True:
                await checkpoint()  # a flood that is already buffered must not keep the event loop
                line = await self._from_worker.receive_until(b"\n", _LONGEST_MESSAGE)
                kind, *fields = _parsed(line)
                if kind == "done":
                    return fields[0]
                await self._handle(kind, fields, len(line))
        except (anyio.IncompleteRead, anyio.BrokenResourceError, ConnectionError):
            raise ScriptError("The script's process ended early, probably out of memory or CPU time.") from None
        except anyio.DelimiterNotFound:
            raise ScriptError("The script's error or request is too large. Keep only what you need.") from None

    async def _handle(self, kind: str, fields: list[Any], size: int) -> None:
        host = self._host
        match kind, *fields:
            case "call", int(number), str(name), dict(arguments), dict(texts):
                await self._start(number, size, lambda: self._call(name, arguments, texts, size))
            case "load_result", int(number), str(result_id):
                await self._start(number, size, lambda: host.load_result(result_id), is_large=True)
            case "unknown_tool", int(number), str(server), str(function):
                await self._start(number, size, lambda: self._refuse(server, function))
            case "await", int(number) if number in self._unawaited:
                request = self._unawaited.pop(number)
                self._backlog.hurry(number)
                await request.finished.wait()
                await self._to_worker.send(request.answer)
                self._backlog.release(number)
            case "print", str(text):
                host.print(text)
            case "progress", str(text):
                await host.progress(text)
            case "failed", str(message), (int() | None) as line:
                raise ScriptError(explained(message, line, host.servers))
            case _:
                raise ScriptError("The script's process sent a request that makes no sense.")

    async def _start(
        self, number: int, size: int, work: Callable[[], Awaitable[object]], *, is_large: bool = False
    ) -> None:
        if len(self._unawaited) >= SCRIPT_CALLS:
            raise ScriptError(f"The script made more than {SCRIPT_CALLS:,} calls without awaiting them. Make fewer.")
        request = self._unawaited[number] = _Request(size)
        self._bytes_in_flight += size
        self._tasks.start_soon(self._answer, number, request, self._backlog.join(number, is_large=is_large), work)
        if self._bytes_in_flight > SCRIPT_VALUE_BYTES:  # hold the script back, or its arguments would pile up here
            self._backlog.hurry(number)
            await request.finished.wait()

    async def _answer(
        self, number: int, request: _Request, turn: anyio.Event, work: Callable[[], Awaitable[object]]
    ) -> None:
        await turn.wait()
        try:
            value = await work()
            request.answer = _line({"value": value, "printed": printed_text(value)})
        except LimitError:
            raise
        except ToolsiftError as error:
            request.answer = _line({"error": str(error)})
        self._backlog.answered(number, len(request.answer))
        self._bytes_in_flight -= request.size
        request.finished.set()

    async def _call(self, name: str, arguments: Json, texts: Json, size: int) -> object:
        schema = self._host.input_schema(name)
        settle = partial(with_empty_tables_settled, with_texts(arguments, texts, schema), schema)
        if size < _SLOW_TO_WALK_BYTES:
            return await self._host.call(name, settle())
        return await self._host.call(name, await in_thread(settle, abandon_on_cancel=True))

    async def _refuse(self, server: str, function: str) -> object:
        raise ScriptError(self._host.unknown_tool(server, function))


def _line(message: Json) -> bytes:
    # A lone surrogate has no UTF-8, and this turns it into a JSON escape.
    return compact_json(message).encode(errors="backslashreplace") + b"\n"


def _parsed(line: bytes) -> Any:
    """Lua's strings are bytes, and may hold half a character."""
    try:
        return json.loads(line.decode(errors="replace"), parse_constant=lambda _: EMPTY_TABLE)
    except (ValueError, RecursionError):
        raise ScriptError("The script produced a value that cannot be read as JSON.") from None
