"""The processes that one script may need beside its worker."""

import asyncio
import builtins
import math
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen

from toolsift.limits import SCRIPT_BACKLOG_BYTES, SCRIPT_MEMORY_BYTES
from toolsift.sandbox.python import library

_SPARE_SECONDS = 5


class Library:
    """Has `library.py` answer, in a process that starts with the first question."""

    def __init__(self, seconds: float) -> None:
        self._limits = [str(math.ceil(seconds) + _SPARE_SECONDS), str(SCRIPT_MEMORY_BYTES)]
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._is_over = False

    async def ask(self, *request: object) -> object:
        """The answer, or the built-in error that the script should get instead."""
        try:
            data = pickle.dumps(request)
        except (TypeError, pickle.PicklingError, RecursionError):
            return NotImplementedError("This function takes only plain data here.")
        async with self._turn:
            try:
                kind, answer = library.loads(await self._exchange(data))
            except (OSError, asyncio.IncompleteReadError):
                kind, answer = "MemoryError", ""
        if kind in ("MemoryError", "RecursionError"):
            return NotImplementedError("A library function ran out of memory or time. Give it less.")
        if kind:
            known = getattr(builtins, kind)
            return (ValueError if issubclass(known, UnicodeError) else known)(answer)
        return answer

    async def _exchange(self, request: bytes) -> bytes:
        if not self._process:
            command = [sys.executable, "-P", library.__file__, *self._limits]
            # The sandbox's clock is in UTC. Windows cannot start Python without its system folder.
            env = {"TZ": "UTC"} | ({"SYSTEMROOT": os.environ["SYSTEMROOT"]} if sys.platform == "win32" else {})
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env, start_new_session=True
            )
        if self._is_over:
            raise BrokenPipeError
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(len(request).to_bytes(8) + request)
        size = int.from_bytes(await self._process.stdout.readexactly(8))
        if size > SCRIPT_BACKLOG_BYTES:
            self._kill()
            raise BrokenPipeError
        return await self._process.stdout.readexactly(size)

    async def close(self) -> None:
        self._kill()
        async with self._turn:  # A question may still be reading from it, or starting it.
            self._kill()
            if self._process:
                await self._process.communicate()

    def _kill(self) -> None:
        self._is_over = True
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()


@contextmanager
def ending_with_gateway(pid: int | None) -> Iterator[None]:
    """A busy worker never notices that the gateway was killed. A shell that waits on a pipe from the gateway does."""
    watcher = None
    if pid and sys.platform != "win32":
        with suppress(OSError):
            command = ["/bin/sh", "-c", f"read line || kill -9 {pid}"]
            watcher = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, start_new_session=True)
    try:
        yield
    finally:
        if watcher:
            watcher.kill()
            watcher.communicate()
